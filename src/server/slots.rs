//! The connections that a listener has open, and which of them to close when it needs room.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::activity::{Activity, Command};
use super::malformed::MalformedRequests;

/// How many connections are looked at for an idle one to close.
const SHED_SEARCH: usize = 64;

/// The open connections, in the order in which they would be closed to make room.
#[derive(Default)]
pub struct Connections {
    open: Mutex<BTreeMap<u64, Arc<Activity>>>,
    last_key: AtomicU64,
    pub refused: AtomicU64,
    pub malformed: Arc<MalformedRequests>,
}

/// A connection's place under the cap. It lives as long as the socket, also in a tunnel.
pub struct Slot {
    connections: Arc<Connections>,
    pub activity: Arc<Activity>,
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut open = self.connections.open.lock();
        open.remove(&self.activity.key.load(Relaxed));
    }
}

impl Connections {
    pub fn count(&self) -> usize {
        self.open.lock().len()
    }

    pub fn add(self: &Arc<Self>, activity: Activity) -> Slot {
        let activity = Arc::new(activity);
        self.push(&mut self.open.lock(), activity.clone());
        Slot { connections: self.clone(), activity }
    }

    fn push(&self, open: &mut BTreeMap<u64, Arc<Activity>>, activity: Arc<Activity>) {
        let key = self.last_key.fetch_add(1, Relaxed);
        activity.key.store(key, Relaxed);
        open.insert(key, activity);
    }

    /// Closes the oldest connection that has no request under way.
    pub fn shed(&self) -> bool {
        let mut open = self.open.lock();
        for _ in 0..SHED_SEARCH {
            let Some((_, activity)) = open.pop_first() else { break };
            if activity.is_idle() {
                activity.command(Command::Close);
                return true;
            }
            self.push(&mut open, activity);
        }
        false
    }

    /// Lets each connection finish its request, and waits until all have closed.
    pub async fn close(&self) {
        self.open.lock().values().for_each(|activity| activity.command(Command::Finish));
        while self.count() > 0 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}
