//! MVAPICH-Plus can choose a collective's algorithm by trial. As in OMB, it may do so during warm-up only.

use std::ffi::c_int;
use std::ptr;

use crate::{identity, raw};

pub struct DynamicTuning(raw::MPI_T_cvar_handle);

impl DynamicTuning {
    /// None unless this MPI has the control variable.
    pub fn find() -> Option<Self> {
        // Open MPI has no such variable, and opens all its components to say so.
        if identity::is_open_mpi() {
            return None;
        }
        let (mut index, mut handle) = (0, ptr::null_mut());
        // SAFETY: the outputs are writable, and the variable is bound to no object.
        unsafe {
            if raw::MPI_T_init_thread(raw::RSMPI_THREAD_SINGLE, &mut 0) != 0 {
                return None;
            }
            if raw::MPI_T_cvar_get_index(c"MPIR_CVAR_ENABLE_DYNAMIC_TUNING".as_ptr(), &mut index) == 0
                && raw::MPI_T_cvar_handle_alloc(index, ptr::null_mut(), &mut handle, &mut 0) == 0
            {
                return Some(Self(handle));
            }
            raw::MPI_T_finalize();
        }
        None
    }

    pub fn set(&self, is_on: bool) {
        let value = c_int::from(is_on);
        // SAFETY: the handle is live, and the variable is one `int`.
        unsafe { raw::MPI_T_cvar_write(self.0, (&raw const value).cast()) };
    }
}

impl Drop for DynamicTuning {
    fn drop(&mut self) {
        // SAFETY: these undo what `find` did.
        unsafe {
            raw::MPI_T_cvar_handle_free(&mut self.0);
            raw::MPI_T_finalize();
        }
    }
}
