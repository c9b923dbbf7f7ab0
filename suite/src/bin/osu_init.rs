fn main() -> std::process::ExitCode {
    osu_rs_suite::init::main()
}
