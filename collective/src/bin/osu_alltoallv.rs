fn main() -> std::process::ExitCode {
    osu_rs_collective::main(env!("CARGO_BIN_NAME"))
}
