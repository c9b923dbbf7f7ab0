//! Keeps the two ranks of a pair off one core. The scheduler leaves unbound ranks together for longer than
//! a measurement lasts, and their link would then seem slow.

use std::mem;

use osu_rs_common::machine;
use osu_rs_common::peers::Peers;

/// Dropping it gives this rank its CPUs back.
pub struct Apart(libc::cpu_set_t);

impl Apart {
    /// The first rank stays on its CPU, and the second leaves that one if it has another.
    pub fn new(pair: &dyn Peers) -> Option<Self> {
        // SAFETY: the call has no preconditions.
        let (kernel, cpu) = pair.share(0, (machine::kernel_id(), unsafe { libc::sched_getcpu() }));
        let cpu = usize::try_from(cpu).ok().filter(|&cpu| cpu < libc::CPU_SETSIZE as usize)?;
        pair.first(kernel != machine::kernel_id()).is_none().then_some(())?;
        // SAFETY: all zeros is an empty set, the call is given its size, and the CPU's number lies within it.
        unsafe {
            let (mut allowed, mut chosen): (libc::cpu_set_t, libc::cpu_set_t) = mem::zeroed();
            (libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed) == 0).then_some(())?;
            if pair.rank() == 0 {
                libc::CPU_SET(cpu, &mut chosen);
            } else {
                chosen = allowed;
                libc::CPU_CLR(cpu, &mut chosen);
            }
            bind(&chosen);
            Some(Self(allowed))
        }
    }
}

/// The kernel refuses an empty set, which leaves the rank where it is.
fn bind(cpus: &libc::cpu_set_t) {
    // SAFETY: the call is given the set's size.
    unsafe { libc::sched_setaffinity(0, size_of_val(cpus), cpus) };
}

impl Drop for Apart {
    fn drop(&mut self) {
        bind(&self.0);
    }
}
