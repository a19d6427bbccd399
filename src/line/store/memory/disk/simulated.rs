//! A drive in memory, which a test can fill up or cut the power to. It needs no thread, so it follows a paused clock.

use std::sync::Arc;
use std::{fmt, io};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use redb::StorageBackend;

use super::medium::Medium;

/// It outlasts the processes that use it.
#[derive(Clone, Debug, Default)]
pub struct SimulatedDrive(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    bytes: Vec<u8>,
    /// What each write since the last sync has overwritten, by offset.
    overwritten: Vec<(usize, Vec<u8>)>,
    is_full: bool,
    is_locked: bool,
    kills: u64,
}

impl SimulatedDrive {
    /// For one process.
    pub fn medium(&self) -> impl Medium + use<> {
        Mount { drive: self.clone(), kills: self.0.lock().kills }
    }

    /// While it is full, every write fails.
    pub fn set_full(&self, is_full: bool) {
        self.0.lock().is_full = is_full;
    }

    /// The processes so far can use it no more, and what they had not synced is lost.
    pub fn kill(&self) {
        let state = &mut *self.0.lock();
        for (offset, old) in state.overwritten.drain(..).rev() {
            state.bytes.iter_mut().skip(offset).zip(old).for_each(|(byte, old)| *byte = old);
        }
        state.is_locked = false;
        state.kills += 1;
    }

    pub fn len(&self) -> usize {
        self.0.lock().bytes.len()
    }
}

#[derive(Clone, Debug)]
struct Mount {
    drive: SimulatedDrive,
    kills: u64,
}

impl Mount {
    fn readable(&self) -> io::Result<MappedMutexGuard<'_, State>> {
        MutexGuard::try_map(self.drive.0.lock(), |state| (state.kills == self.kills).then_some(state))
            .map_err(|_| io::Error::other("the process has been killed"))
    }

    fn writable(&self) -> io::Result<MappedMutexGuard<'_, State>> {
        let state = self.readable()?;
        if state.is_full { Err(io::ErrorKind::StorageFull.into()) } else { Ok(state) }
    }
}

impl fmt::Display for Mount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the simulated drive")
    }
}

impl Medium for Mount {
    fn lock(&self) -> io::Result<Arc<dyn StorageBackend>> {
        if std::mem::replace(&mut self.readable()?.is_locked, true) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(Arc::new(Locked(self.clone())))
    }

    fn read_all(&self) -> io::Result<Vec<u8>> {
        Ok(self.readable()?.bytes.clone())
    }

    fn blocks(&self) -> bool {
        false
    }
}

#[derive(Debug)]
struct Locked(Mount);

impl Drop for Locked {
    fn drop(&mut self) {
        if let Ok(mut state) = self.0.readable() {
            state.is_locked = false;
        }
    }
}

impl StorageBackend for Locked {
    fn len(&self) -> io::Result<u64> {
        Ok(self.0.readable()?.bytes.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        let (state, start) = (self.0.readable()?, offset as usize);
        out.copy_from_slice(state.bytes.get(start..start + out.len()).ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        let (mut state, mut resized) = (self.0.writable()?, vec![0; len as usize]);
        // `resize` is slow in a build for tests.
        let kept = state.bytes.len().min(resized.len());
        resized[..kept].copy_from_slice(&state.bytes[..kept]);
        state.bytes = resized;
        Ok(())
    }

    fn sync_data(&self) -> io::Result<()> {
        self.0.readable()?.overwritten.clear();
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        let (mut state, start) = (self.0.writable()?, offset as usize);
        let place = state.bytes.get_mut(start..start + data.len()).ok_or(io::ErrorKind::UnexpectedEof)?;
        let old = place.to_vec();
        place.copy_from_slice(data);
        state.overwritten.push((start, old));
        Ok(())
    }
}
