fn main() -> std::process::ExitCode {
    osu_rs_compare::osu_compare()
}
