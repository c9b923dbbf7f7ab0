//! The fault injector itself, on a bare C ping-pong: other tests trust it.

use rig::{Job, c_program};

fn ping_pong() -> Job {
    Job::of(c_program("pingpong.c")).args("8 100")
}

#[test]
fn records_each_call_with_its_arguments() {
    let run = ping_pong().record().run().succeeds();
    let sends = run.calls_to("Send", 1);
    assert_eq!(sends.len(), 110);
    assert!(sends[0].to_string().ends_with("count=8 type=MPI_CHAR peer=0 tag=1 comm=world"), "{}", sends[0]);
}

#[test]
fn delays_only_the_chosen_size() {
    let latency = |size| {
        let run = ping_pong().fault(&format!("delay call=Send size={size} us=2000")).run().succeeds();
        run.table().figures("Latency(us)")[0]
    };
    assert!(latency(8) >= 2000.0);
    assert!(latency(16) < 2000.0);
}
