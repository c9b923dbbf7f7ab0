//! End-to-end tests, one module a topic. `scripts/test` runs them; `docs/testing.md` says how to add one.

mod injector;
