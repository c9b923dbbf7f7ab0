fn main() -> std::process::ExitCode {
    osu_rs_one_sided::main(env!("CARGO_BIN_NAME"))
}
