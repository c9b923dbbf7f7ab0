//! Lets a card reach memory that it did not allocate: the host's, and that of other processes.
//!
//! Each guard undoes its call when dropped, where a failure loses no result.

use super::{Card, Span};
use crate::{Context, Result};

/// Host memory that is pinned for as long as this lives.
pub struct Registration<'a> {
    card: &'static Card,
    span: Span<'a>,
}

/// Device memory that other processes can import. They must drop their imports before this is dropped.
pub struct Export<'a> {
    card: &'static Card,
    handle: Vec<u8>,
    _span: Span<'a>,
}

/// Another process's device memory, mapped into this one.
pub struct Import {
    card: &'static Card,
    handle: Vec<u8>,
    span: Span<'static>,
}

impl Card {
    /// The span is host memory, and not empty.
    pub fn register<'a>(&'static self, span: Span<'a>) -> Result<Registration<'a>> {
        // SAFETY: the span outlives the registration.
        unsafe { self.driver.register(span.start().cast(), span.len()) }
            .context(format_args!("cannot pin {} bytes of host memory", span.len()))?;
        Ok(Registration { card: self, span })
    }

    /// The span is a whole buffer in this card's memory.
    pub fn export<'a>(&'static self, span: Span<'a>) -> Result<Export<'a>> {
        // SAFETY: the span outlives the export.
        let handle = unsafe { self.driver.export(span.start().cast(), span.len()) }?;
        Ok(Export { card: self, handle, _span: span })
    }

    /// The handle and the length are those of an [`Export`] in another process on this node.
    pub fn import(&'static self, handle: &[u8], bytes: usize) -> Result<Import> {
        let start = self.driver.import(handle, bytes)?;
        // SAFETY: the mapping lasts until `drop`, and `Import::span` ties every copy to a borrow.
        let span = unsafe { Span::from_raw(self, start.cast(), bytes) };
        Ok(Import { card: self, handle: handle.into(), span })
    }
}

impl Export<'_> {
    pub fn handle(&self) -> &[u8] {
        &self.handle
    }
}

impl Import {
    pub fn span(&self) -> Span<'_> {
        self.span
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the span that was registered.
        let _ = unsafe { self.card.driver.unregister(self.span.start().cast()) };
    }
}

impl Drop for Export<'_> {
    fn drop(&mut self) {
        let _ = self.card.driver.end_export(&self.handle);
    }
}

impl Drop for Import {
    fn drop(&mut self) {
        // SAFETY: this is the mapping of `import`, and no span borrows it any more.
        let _ = unsafe { self.card.driver.end_import(&self.handle, self.span.start().cast()) };
    }
}
