//! What it costs Redis to open a lottery with a million tickets in it.

use jiff::{SignedDuration, Timestamp};

use crate::rig::{self, SERVER_CORE, longest_script};
use crate::support::pause;
use crate::wire::{self, JOIN};

const TICKETS: usize = 1_000_000;
const STRETCH_SECONDS: f64 = 10.0;
/// Nobody polls, so nobody may be set aside for silence.
const ROOM: &str = "[rooms.shop]\nadmit = 750\nevery = '10s'\nabsent_after = '8h'\nhold_turn = '8h'";

pub async fn run() {
    rig::step_aside();
    let (redis, opening) = (rig::timed_redis(), Timestamp::now() + SignedDuration::from_secs(120));
    let room = format!("{ROOM}\nopens_at = {opening}");
    let gateway = rig::gateway(SERVER_CORE, "http://127.0.0.1:1", &redis, &room).await;
    wire::for_each(gateway.port, JOIN, &mut vec![String::new(); TICKETS]).await;

    // The opening falls in the middle of the second stretch.
    let spare = opening.duration_since(Timestamp::now()).as_secs_f64() - 1.5 * STRETCH_SECONDS;
    assert!(spare > 0.0, "this machine is too slow to fill the draw before it opens");
    pause(spare).await;
    redis.cli("SLOWLOG RESET");
    for stretch in ["Before", "Across", "After"] {
        pause(STRETCH_SECONDS).await;
        let (longest, report) = (longest_script(&redis), gateway.room().await);
        assert_eq!(report["now"]["totals"]["dropped"], 0);
        println!(
            "{stretch} the opening: the longest script took {longest:.1} ms; {} wait and {} have a turn",
            report["waiting"], report["active"]
        );
    }
}
