-- What is kept for the sale's report and for support. No decision about a line or a turn depends on it.
-- A step gathers it here, and writes it once.

local records = { amounts = {}, departures = {} }

-- A departure's score is its time in milliseconds, times `CODES`, plus its place in this list.
records.CODES = 16
records.DEPARTURES = {
  "went_silent", "missed_turn", "missed_last_turn", "left", "idled",
  "ran_out_of_time", "finished", "sent_away", "revoked", "gave_way",
}

-- `queue/counts.rs` has the fields.
---@param field string
---@param amount number
function records.add(field, amount)
  records.amounts[field] = (records.amounts[field] or 0) + amount
end

---@param name string
---@param line_id number?
---@param amount number?
function records.count(name, line_id, amount)
  records.add(line_id and format("%s:%d", name, line_id) or name, amount or 1)
end

-- `queue/waits.rs` has the buckets.
---@param line_id number
---@param wait number
function records.count_entry(line_id, wait)
  local doublings = math.log(1 + max(wait, 0) / WAIT_UNIT) / math.log(2)
  records.add(format("waited:%d:%d", line_id, math.ceil(doublings * BUCKETS_PER_DOUBLING)), 1)
end

---@param id string
---@param why string
function records.note_departure(id, why)
  local departures, code = records.departures, 1
  while records.DEPARTURES[code] ~= why do
    code = code + 1
  end
  departures[#departures + 1] = format("%d", floor(now / 1000) * records.CODES + code)
  departures[#departures + 1] = id
  if #departures == 2 * BATCH then
    records.save()
  end
end

function records.save()
  if next(records.amounts) then
    redis.call("HSETNX", COUNTS, "since", format("%d", now))
  end
  for field, amount in pairs(records.amounts) do
    redis.call("HINCRBY", COUNTS, field, format("%d", amount))
  end
  if #records.departures > 0 then
    redis.call("ZADD", DEPARTURES, unpack(records.departures))
    redis.call("ZREMRANGEBYRANK", DEPARTURES, 0, -MAX_DEPARTURES - 1)
  end
  records.amounts, records.departures = {}, {}
end
