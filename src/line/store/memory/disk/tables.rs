//! How rooms are laid out in the database. Everything here blocks.
//!
//! A row for each visitor would cost a page for each change, since ids are random. So changes are appended to a few
//! logs, and a log is compacted once it has doubled. Each log would still cost a small commit a page, so small
//! commits first gather in one further log.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use redb::{ReadTransaction, ReadableTable, Table, TableDefinition, WriteTransaction};

use crate::line::model::{Id, Revision, Timestamp};
use crate::line::store::memory::contents::{Contents, ROOT};
use crate::line::store::memory::data::RoomData;
use crate::line::store::memory::persist::{Changes, Entries, Persist, SHARDS};
use crate::line::store::memory::upgrade::Record;
use crate::line::store::{BATCH, Sale, SaleId};

/// By room, kind and name.
pub const RECORDS: TableDefinition<RecordKey<'static>, &str> = TableDefinition::new("records");
/// By room, shard and offset. A log starts below 0, and is due to be compacted once its end is above 0.
pub const LOGS: TableDefinition<LogKey<'static>, &[u8]> = TableDefinition::new("logs");

type RecordKey<'a> = (&'a str, &'a str, &'a str);
type LogKey<'a> = (&'a str, u8, i64);
type Text = &'static [u8];
type Logs<'a> = Table<'a, LogKey<'static>, Text>;

const SALE: &str = "sale";
const JOURNAL: &str = "journal";
/// It sorts after every kind and every name.
const AFTER_ALL: &str = "~";
/// Any log may grow by this many bytes before it is compacted.
const SLACK: i64 = 8 << 10;
/// The log of the latest changes to all shards. A line `@N` begins those of shard N.
const RECENT: u8 = u8::MAX;
/// Past this many bytes, they are moved to their shards.
const MOST_RECENT: i64 = 256 << 10;
/// A commit compacts about this many bytes, and four for each that it appends, so that steps never wait long for it.
const COMPACTED_IN_A_COMMIT: i64 = 1 << 20;
const DAMAGED: &str = "a log in it is damaged";

fn records_of(room: &str) -> Range<RecordKey<'_>> {
    (room, "", "")..(room, AFTER_ALL, "")
}

fn sales_from<'a>(room: &'a str, name: &'a str) -> Range<RecordKey<'a>> {
    (room, SALE, name)..(room, SALE, AFTER_ALL)
}

fn name_of(SaleId { millisecond, sequence }: SaleId) -> String {
    format!("{millisecond:016}-{sequence:010}")
}

fn logs_of(room: &str, shards: RangeInclusive<u8>) -> RangeInclusive<LogKey<'_>> {
    (room, *shards.start(), i64::MIN)..=(room, *shards.end(), i64::MAX)
}

pub fn write(transaction: &WriteTransaction, rooms: &[(Arc<str>, Changes)]) -> Result<()> {
    let (mut records, mut logs) = (transaction.open_table(RECORDS)?, transaction.open_table(LOGS)?);
    let mut may_compact = COMPACTED_IN_A_COMMIT;
    for (room, changes) in rooms {
        if let Some(error) = &changes.error {
            bail!("room {room} has a value that cannot be saved, which is a bug: {error}");
        }
        write_records(&mut records, room, changes)?;
        if changes.is_whole {
            logs.retain_in(logs_of(room, 0..=u8::MAX), |_, _| false)?;
        }
        let size: usize = changes.shards.values().map(Vec::len).sum();
        if end_of(&logs, room, RECENT)? + size as i64 <= MOST_RECENT {
            append_recent(&mut logs, room, &changes.shards)?;
            continue;
        }
        let recent = read_recent(&logs, room)?;
        logs.retain_in(logs_of(room, RECENT..=RECENT), |_, _| false)?;
        for (shard, text) in recent.iter().chain(&changes.shards) {
            may_compact += 4 * text.len() as i64;
            if append(&mut logs, room, *shard, text)? > 0 && may_compact > 0 {
                may_compact -= compact(&mut logs, room, *shard)?;
            }
        }
    }
    Ok(())
}

fn append_recent(logs: &mut Logs<'_>, room: &str, shards: &BTreeMap<u8, Vec<u8>>) -> Result<()> {
    let mut row = Vec::new();
    for (shard, text) in shards {
        writeln!(row, "@{shard}")?;
        row.extend_from_slice(text);
    }
    if !row.is_empty() {
        append(logs, room, RECENT, &row)?;
    }
    Ok(())
}

/// By shard.
fn read_recent(
    logs: &impl ReadableTable<LogKey<'static>, Text>,
    room: &str,
) -> Result<BTreeMap<u8, Vec<u8>>> {
    let (mut shards, mut current) = (BTreeMap::<u8, Vec<u8>>::new(), None);
    for line in std::str::from_utf8(&read_log(logs, room, RECENT)?).context(DAMAGED)?.split_inclusive('\n') {
        match line.strip_prefix('@') {
            Some(shard) => {
                current = Some(shards.entry(shard.trim_end().parse().context(DAMAGED)?).or_default())
            }
            None => current.as_mut().context(DAMAGED)?.extend_from_slice(line.as_bytes()),
        }
    }
    Ok(shards)
}

fn write_records(
    records: &mut Table<'_, RecordKey<'static>, &str>,
    room: &str,
    changes: &Changes,
) -> Result<()> {
    if changes.is_whole || changes.drops_sales {
        // Any other kind is from format 1, and is in the logs from now on.
        let is_kept = |kind: &str| kind == JOURNAL || (kind == SALE && !changes.drops_sales);
        records.retain_in(records_of(room), |(_, kind, _), _| is_kept(kind))?;
    }
    if let Some(None) = changes.journal {
        records.remove((room, JOURNAL, ""))?;
    }
    let sales = changes.sales.iter().map(|(id, sale)| (SALE, name_of(*id), Record::Sale(sale.clone())));
    let journal =
        changes.journal.clone().flatten().map(|text| (JOURNAL, String::new(), Record::Journal(text)));
    for (kind, name, record) in sales.chain(journal) {
        records.insert((room, kind, name.as_str()), serde_json::to_string(&record)?.as_str())?;
    }
    Ok(())
}

fn end_of(logs: &Logs<'_>, room: &str, shard: u8) -> Result<i64> {
    let last = logs.range(logs_of(room, shard..=shard))?.next_back().transpose()?;
    Ok(last.map_or(-SLACK, |(key, text)| key.value().2 + text.value().len() as i64))
}

/// Returns the offset of the log's new end.
fn append(logs: &mut Logs<'_>, room: &str, shard: u8, text: &[u8]) -> Result<i64> {
    let end = end_of(logs, room, shard)?;
    logs.insert((room, shard, end), text)?;
    Ok(end + text.len() as i64)
}

/// Returns how long the log was.
fn compact(logs: &mut Logs<'_>, room: &str, shard: u8) -> Result<i64> {
    let log = read_log(logs, room, shard)?;
    let text = Entries::parse(&log).context(DAMAGED)?.to_text();
    logs.retain_in(logs_of(room, shard..=shard), |_, _| false)?;
    if !text.is_empty() {
        logs.insert((room, shard, -2 * text.len() as i64 - SLACK), text.as_bytes())?;
    }
    Ok(log.len() as i64)
}

fn read_log(logs: &impl ReadableTable<LogKey<'static>, Text>, room: &str, shard: u8) -> Result<Vec<u8>> {
    let mut log = Vec::new();
    for row in logs.range(logs_of(room, shard..=shard))? {
        log.extend_from_slice(row?.1.value());
    }
    Ok(log)
}

pub fn read_room(transaction: &ReadTransaction, room: &str, now: Timestamp) -> Result<Contents> {
    let (records, logs) = (transaction.open_table(RECORDS)?, transaction.open_table(LOGS)?);
    let (mut data, mut recent) = (None, read_recent(&logs, room)?);
    for shard in 0..SHARDS as u8 {
        let mut log = read_log(&logs, room, shard)?;
        log.extend(recent.remove(&shard).unwrap_or_default());
        if !log.is_empty() {
            let entries = Entries::parse(&log).context(DAMAGED)?;
            data.get_or_insert_with(|| RoomData::new(now)).load(ROOT, &entries)?;
        }
    }
    match &mut data {
        Some(data) => data.finish_loading(),
        None => {
            for row in records.range(records_of(room))? {
                let record = serde_json::from_str(row?.1.value())?;
                data.get_or_insert_with(|| RoomData::before_upgrade(now)).upgrade(record, now);
            }
        }
    }
    let journal =
        records.get((room, JOURNAL, ""))?.map(|row| serde_json::from_str(row.value())).transpose()?;
    let journal = match journal {
        Some(Record::Journal(text)) => Some((Revision(Id::random()), text)),
        _ => None,
    };
    Ok(Contents::loaded(data, journal))
}

/// Up to [`BATCH`], oldest first.
pub fn read_sales(transaction: &ReadTransaction, room: &str, after: SaleId) -> Result<Vec<Sale>> {
    // No name has a space, so this is just after that sale's.
    let (start, mut sales) = (name_of(after) + " ", Vec::new());
    for row in transaction.open_table(RECORDS)?.range(sales_from(room, &start))?.take(BATCH) {
        if let Record::Sale(sale) = serde_json::from_str(row?.1.value())? {
            sales.push(sale);
        }
    }
    Ok(sales)
}

pub fn count_sales(transaction: &ReadTransaction, room: &str) -> Result<u64> {
    let records = transaction.open_table(RECORDS)?;
    Ok(records.range(sales_from(room, ""))?.try_fold(0, |count, row| row.map(|_| count + 1))?)
}
