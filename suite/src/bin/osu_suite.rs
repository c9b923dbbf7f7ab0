fn main() -> std::process::ExitCode {
    osu_rs_suite::suite::main()
}
