fn main() -> std::process::ExitCode {
    osu_rs_pt2pt::main(env!("CARGO_BIN_NAME"))
}
