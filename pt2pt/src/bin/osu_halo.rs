fn main() -> std::process::ExitCode {
    osu_rs_pt2pt::halo_main()
}
