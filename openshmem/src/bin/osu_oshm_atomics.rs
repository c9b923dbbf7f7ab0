osu_rs_openshmem::main!(global_mebibytes = 1);
