//! A *hook* is one of our handler functions, and the disposition that it replaced, which lies
//! *beneath* it.
//!
//! That pair never changes. So when other code calls or restores our handler, its address tells us
//! what lay beneath. And a running handler never sees a record that is half written.

use std::ffi::c_void;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use libc::{SA_ONSTACK, SA_RESTART, SIG_DFL, c_int, siginfo_t};

use super::disposition::{Action, Disposition, WithInfo};
use crate::sys::sync::{Mutex, lock};

pub(super) struct Hook {
    number: c_int,
    ours: Disposition,
    pub(super) beneath: Action,
    /// The handler of `beneath`, or `SIG_DFL` or `SIG_IGN` once that handler has removed itself.
    address: AtomicUsize,
    /// `beneath`, with the flags and the mask that it had last. The handler never needs them.
    replaced: Mutex<Disposition>,
    /// How often we have installed ours, and how often we have put `beneath` back. While `installs`
    /// is higher, ours should be in place. If it is not, other code has replaced it.
    installs: AtomicUsize,
    restores: AtomicUsize,
}

impl Hook {
    pub(super) fn new(number: c_int, handler: WithInfo, replaced: Disposition) -> Self {
        let [installs, restores] = Default::default();
        let ours = Disposition::of_ours(handler);
        let beneath = replaced.action();
        let address = AtomicUsize::new(beneath.address);
        let replaced = Mutex::new(replaced);
        Self { number, ours, beneath, address, replaced, installs, restores }
    }

    pub(super) fn is_ours(&self, action: Action) -> bool {
        action.address == self.ours.action().address
    }

    /// Installs ours over `current`, and returns ours. If another thread had just replaced
    /// `current`, it returns that thread's handler instead, so that the caller can install the
    /// right hook for it.
    pub(super) fn install(&self, current: Disposition) -> io::Result<Disposition> {
        *lock(&self.replaced) = current;
        self.address.store(self.beneath.address, SeqCst);
        // Ours calls the earlier handler, so it runs on the stack that that one asked for. It copies
        // `SA_RESTART` too: the program may rely on that handler to interrupt calls.
        let flags = if self.beneath.is_handler() { SA_ONSTACK | SA_RESTART } else { 0 };
        let replaced = self.ours.with_flags_of(current, flags).install(self.number)?;
        self.installs.fetch_add(1, SeqCst);
        Ok(if replaced.action() == self.beneath { self.ours } else { replaced })
    }

    /// Installs the disposition beneath in place of ours.
    pub(super) fn restore(&self) {
        let restores: usize = self.restores.load(SeqCst);
        // Other code may have saved ours and installed it again, which we did not count. Taking that
        // out must not count either, or the next install would look as if it had been undone.
        self.restores.store(self.installs.load(SeqCst).min(restores + 1), SeqCst);
        let mut wanted = lock(&self.replaced).replaced_by(self.address.load(SeqCst));
        let mut expected: Action = self.ours.action();
        // If another thread has just installed a handler, that one has to stay.
        while let Some(theirs) =
            wanted.install(self.number).ok().filter(|it| it.action().address != expected.address)
        {
            self.restores.store(restores, SeqCst);
            expected = wanted.action();
            wanted = theirs;
        }
    }

    /// Does what the disposition beneath would have done. If the signal has a catcher, this may run
    /// a handler, but never the default action.
    ///
    /// # Safety
    ///
    /// The arguments are those of our handler for this signal, which is running.
    pub(super) unsafe fn forward(
        &self,
        is_caught: bool,
        info: *mut siginfo_t,
        context: *mut c_void,
    ) {
        // Another thread of ours may put `beneath` back at any moment, which must not look as if other
        // code had covered ours. Reading `installs` before the disposition, and `restores` after
        // it, makes sure that the counts then show it.
        let installs = self.installs.load(SeqCst);
        let on_top = Disposition::current(self.number);
        let current = on_top.action();
        let is_covered = !self.is_ours(current) && installs > self.restores.load(SeqCst);
        let mut address = self.address.load(SeqCst);
        let is_wanted = match address {
            // If a later handler has called ours, the program does not want the default action.
            SIG_DFL => self.is_ours(current) || current.address == SIG_DFL && !is_covered,
            // If the earlier handler has installed itself over ours, it is our caller. Do not run
            // it twice.
            _ => current != self.beneath || !is_covered,
        };
        if is_wanted && address == self.beneath.address && self.beneath.is_for_one_delivery {
            address = self.address.swap(SIG_DFL, SeqCst);
        }
        let action = Action { address, ..self.beneath };
        if is_wanted && (action.is_handler() || !is_caught) {
            // SAFETY: the caller's promise, and `address` is that of `beneath` or no handler's.
            unsafe { action.run(self.number, info, context) };
            if is_caught && current.is_handler() {
                self.keep_on_top(on_top);
            }
        }
    }

    /// The earlier handler may have just installed itself again, or removed itself. Either would
    /// hide the catchers, so note the change and put back what was installed before it ran.
    fn keep_on_top(&self, before: Disposition) {
        let now = Disposition::current(self.number).action();
        let is_its_doing = now.address == self.beneath.address || !now.is_handler();
        let is_restored = self.installs.load(SeqCst) <= self.restores.load(SeqCst);
        if is_its_doing && now != before.action() && !is_restored {
            self.address.store(now.address, SeqCst);
            let _ = before.install(self.number); // The kernel returned it, so it is valid.
        }
    }
}
