//! The one line that a rank prints when it hangs, crashes or is interrupted.
//!
//! Neither a signal handler nor the watchdog may allocate or lock, so the text is prepared beforehand.

use std::ffi::{c_int, c_void};
use std::os::fd::RawFd;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

const CAPACITY: usize = 480;

struct Text {
    bytes: [AtomicU8; CAPACITY],
    length: AtomicUsize,
}

impl Text {
    const fn new() -> Self {
        Self { bytes: [const { AtomicU8::new(0) }; CAPACITY], length: AtomicUsize::new(0) }
    }

    fn set(&self, text: &str) {
        self.length.store(0, Relaxed);
        self.bytes.iter().zip(text.bytes()).for_each(|(cell, byte)| cell.store(byte, Relaxed));
        self.length.store(text.len().min(CAPACITY), Relaxed);
    }

    fn get(&self) -> impl Iterator<Item = u8> {
        self.bytes[..self.length.load(Relaxed)].iter().map(|cell| cell.load(Relaxed))
    }
}

static WHO: Text = Text::new();
static DOING: Text = Text::new();
static ADVICE: Text = Text::new();
static JOB: Text = Text::new();
static FAREWELL: Text = Text::new();
static FAREWELL_STREAM: AtomicI32 = AtomicI32::new(-1);
static HAS_SPOKEN: AtomicBool = AtomicBool::new(false);
static IS_RESTING: AtomicBool = AtomicBool::new(false);

/// On a cache line of its own, since the timed loop writes it.
#[repr(align(128))]
struct Pulse(AtomicU64);
static PULSE: Pulse = Pulse(AtomicU64::new(0));

/// Names this process, as `osu_bw: rank 0 on node1`.
pub fn introduce(program: &str, rank: usize) {
    WHO.set(&format!("{program}: rank {rank} on {}", crate::machine::host_name()));
}

/// Says what the rank is about to do, as `in MPI_Send at 8 bytes`, and what to try should that crash.
pub fn doing(what: &str, advice: &str) {
    DOING.set(what);
    ADVICE.set(advice);
    beat();
}

/// Names the ranks and hosts that a hang may lie with.
pub fn describe_job(job: &str) {
    JOB.set(job);
}

/// Text that makes the results on a stream whole, should the process end without warning.
pub(crate) fn set_farewell(stream: RawFd, text: &str) {
    FAREWELL.set(text);
    FAREWELL_STREAM.store(stream, Relaxed);
}

/// Tells the watchdog that something has finished. Costs a plain increment.
#[inline(always)]
pub fn beat() {
    PULSE.0.store(PULSE.0.load(Relaxed).wrapping_add(1), Relaxed);
}

/// Waits with the watchdog off, for ranks whose own watchdogs are on.
pub fn resting<T>(wait: impl FnOnce() -> T) -> T {
    let before = IS_RESTING.swap(true, Relaxed);
    let result = wait();
    beat();
    IS_RESTING.store(before, Relaxed);
    result
}

/// The failure has been reported elsewhere, so say nothing when the launcher ends this rank.
pub fn silence() {
    HAS_SPOKEN.store(true, Relaxed);
}

/// Prints this rank's line for a failure that needs no more context than who it is.
pub fn report(message: &str) {
    if !HAS_SPOKEN.swap(true, Relaxed) {
        let who = String::from_utf8_lossy(&WHO.get().collect::<Vec<u8>>()).into_owned();
        write_all(libc::STDERR_FILENO, format!("{who}: {message}\n").as_bytes());
        say_farewell();
    }
}

/// Prints this rank's line for a call that failed or crashed: the event, what it was doing, and the advice.
pub fn report_failed_call(event: &str) {
    speak(event, &ADVICE);
}

fn speak(event: &str, ending: &Text) {
    if HAS_SPOKEN.swap(true, Relaxed) {
        return;
    }
    let gap = if ending.length.load(Relaxed) == 0 { "" } else { ". " };
    let text = (WHO.get().chain(*b": ").chain(event.bytes().take(CAPACITY)).chain(*b" "))
        .chain(DOING.get().chain(gap.bytes()).chain(ending.get()).chain(*b"\n"));
    write_from_stack(libc::STDERR_FILENO, text);
    say_farewell();
}

fn say_farewell() {
    write_from_stack(FAREWELL_STREAM.swap(-1, Relaxed), FAREWELL.get());
}

fn write_from_stack(stream: RawFd, text: impl Iterator<Item = u8>) {
    let mut line = [0; 4 * CAPACITY + 8];
    let length = line.iter_mut().zip(text).map(|(slot, byte)| *slot = byte).count();
    write_all(stream, &line[..length]);
}

fn write_all(stream: RawFd, bytes: &[u8]) {
    // SAFETY: the pointer and length are those of a slice. One call keeps the ranks' lines apart.
    unsafe { libc::write(stream, bytes.as_ptr().cast(), bytes.len()) };
}

/// Ends the process as a failure, without running exit handlers, which may wait for other ranks.
pub fn exit_now() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(1) }
}

/// Starts the watchdog, which ends the process when [`beat`] has not been called for this long.
pub fn watch(timeout: Duration) {
    if timeout.is_zero() {
        return;
    }
    let event = format!("timed out after {} s without progress (--timeout)", timeout.as_secs_f64());
    let watchdog = move || {
        let (mut pulse, mut since) = (PULSE.0.load(Relaxed), Instant::now());
        while since.elapsed() < timeout {
            thread::sleep(timeout / 8);
            if PULSE.0.load(Relaxed) != pulse || IS_RESTING.load(Relaxed) {
                (pulse, since) = (PULSE.0.load(Relaxed), Instant::now());
            }
        }
        speak(&event, &JOB);
        // The launcher kills every rank once one exits, and the others may be about to speak.
        thread::sleep((timeout / 6).min(Duration::from_secs(1)));
        exit_now()
    };
    if let Err(cause) = thread::Builder::new().stack_size(1 << 16).spawn(watchdog) {
        report(&format!("cannot start the thread that watches for hangs ({cause}); try --timeout 0"));
        exit_now()
    }
}

const SIGNALS: [(c_int, &str); 7] = [
    (libc::SIGINT, "interrupted (SIGINT)"),
    (libc::SIGTERM, "terminated (SIGTERM)"),
    (libc::SIGSEGV, "crashed with a segmentation fault (SIGSEGV)"),
    (libc::SIGBUS, "crashed with a bus fault (SIGBUS)"),
    (libc::SIGILL, "crashed on an illegal instruction (SIGILL)"),
    (libc::SIGFPE, "crashed with an arithmetic fault (SIGFPE)"),
    (libc::SIGABRT, "aborted (SIGABRT)"),
];
static EARLIER_ACTIONS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

static ON_INTERRUPT: OnceLock<fn() -> !> = OnceLock::new();

/// Ends the job this way on Ctrl-C, for a launcher that would otherwise exit 0.
pub fn on_interrupt(abort: fn() -> !) {
    ON_INTERRUPT.get_or_init(|| abort);
}

/// Reports fatal signals, then hands them to the handlers that the communication library has installed.
pub fn catch_signals() {
    let earlier = SIGNALS.map(|(signal, _)| {
        // SAFETY: all zeros is a valid `sigaction`, and a null new action only reads the current one.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            action
        }
    });
    if EARLIER_ACTIONS.set(earlier).is_err() {
        return;
    }
    for ((signal, _), mut action) in SIGNALS.into_iter().zip(earlier) {
        if action.sa_sigaction != libc::SIG_IGN {
            action.sa_sigaction = on_signal as Handler as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            // SAFETY: the handler has the signature that SA_SIGINFO calls for.
            unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
        }
    }
}

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

extern "C" fn on_signal(signal: c_int, information: *mut libc::siginfo_t, context: *mut c_void) {
    static NO_ADVICE: Text = Text::new();
    let index = SIGNALS.iter().position(|&(known, _)| known == signal).unwrap_or(0);
    let is_request = matches!(signal, libc::SIGINT | libc::SIGTERM);
    // A forked child has been silenced, and must not touch MPI.
    let abort = ON_INTERRUPT.get().filter(|_| signal == libc::SIGINT && !HAS_SPOKEN.load(Relaxed));
    speak(SIGNALS[index].1, if is_request { &NO_ADVICE } else { &ADVICE });
    if let Some(abort) = abort {
        // SAFETY: `alarm` has no preconditions. It ends the process should the abort wait for a lock held here.
        unsafe { libc::alarm(2) };
        abort();
    }
    let earlier = EARLIER_ACTIONS.get().map(|actions| &actions[index]);
    // SAFETY: the earlier handler is called as its flags say, and the rest is async-signal-safe.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        match earlier.filter(|action| action.sa_sigaction != libc::SIG_DFL) {
            Some(action) if action.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, Handler>(action.sa_sigaction)(signal, information, context);
            }
            Some(action) => mem::transmute::<usize, extern "C" fn(c_int)>(action.sa_sigaction)(signal),
            None => {}
        }
        libc::raise(signal);
    }
}
