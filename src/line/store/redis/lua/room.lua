-- Opens every script: loads the room's state, checks it against what the caller has seen, and settles the time.
--
-- KEYS     the room's keys, in the order below, and then two for each line
-- ARGV[1]  the rules in force, and what the calling node has seen
-- ARGV[2]  the step's input
-- Errors   ROPELINE_NEWER <format>; ROPELINE_LOST if the node has seen more than is here;
--          ROPELINE_OUTDATED <Adjusted> if it has yet to hear of the overrides

local STATE, ACTIVE, TURNS, COOLING_ITEMS, SPENT, ASIDE, PLACES = unpack(KEYS, 1, 7)
local LOG, SALES, BUYERS, RECEIPTS, NODES, TRAFFIC, HISTORY = unpack(KEYS, 8, 14)
local PROVISIONAL, CHECKOUTS, CHECKOUT_ENDS = unpack(KEYS, 15, 17)
local STAFF_TURNS, ADDRESSES, RESPONSES, INVITED, REVOKED, SOURCES = unpack(KEYS, 18, 23)
local COUNTS, DEPARTURES = unpack(KEYS, 24, 25)
local ROOM_KEYS = 25

local rules, input = without_nulls(cjson.decode(ARGV[1])), cjson.decode(ARGV[2])
local seen, rate = without_nulls(rules.seen), rules.rate
local min, max, floor = math.min, math.max, math.floor
local now = read_clock(rules)

-- A field that was never written is 0. `state` holds this step's changes, and reads through to `saved`.
local saved = {}
local fields = redis.call("HGETALL", STATE)
for i = 1, #fields, 2 do
  saved[fields[i]] = fields[i + 1]
end
local state = setmetatable({}, {
  __index = function(_, name)
    return tonumber(saved[name]) or 0
  end,
})

-- For replies, where a field that was never written is left out.
---@param name string
---@return number?
local function optional(name)
  if state[name] ~= 0 then
    return state[name]
  end
end

if state.format > FORMAT then
  return redis.error_reply("ROPELINE_NEWER " .. saved.format)
end

-- The caller has heard of this data's last reset, so its count of sales is of the same sale.
local is_same_sale = (seen.reset_at or 0) >= state.reset_at
local is_other_data = seen.data ~= nil and seen.data.born ~= state.born
local lacks_numbers = seen.data ~= nil and seen.data.last > state.last
local lacks_sales = is_same_sale and seen.sold > state.sold
local lacks_overrides = (seen.adjusted_at or 0) > state.adjusted_at
local is_behind = is_other_data or lacks_numbers or lacks_sales or lacks_overrides
if is_behind and STEP ~= "recover" then
  return redis.error_reply("ROPELINE_LOST data")
end
if (seen.adjusted_at or 0) < state.adjusted_at then
  return redis.error_reply(format('ROPELINE_OUTDATED {"at":%d,"overrides":%s}', state.adjusted_at, saved.overrides))
end
if state.born == 0 then
  state.format, state.born, state.last, state.called_at = FORMAT, now, now - 1, now
end

-- Deadlines and the budget run on `clock`, which leaves out outages, so that they cost nobody anything.
local gap = now - max(min(rules.slept_until or 0, now), state.called_at)
if gap > STALL then
  state.stalled, state.resumed_at = state.stalled + gap, now
elseif gap < 0 then
  -- The machine's clock has been set back.
  state.stalled = state.stalled + gap
end
state.called_at = now
local clock = now - state.stalled

local before_opening = rules.opens_at ~= nil and now < rules.opens_at
local closed = not before_opening and rules.closes_at ~= nil and now >= rules.closes_at

-- A number that no earlier one equals or exceeds, even after a loss of data.
local function stamp()
  state.last = max(now, state.last + 1)
  return state.last
end

---@param number number
local function witness(number)
  state.last = max(state.last, number)
end

---@param total string
---@param amount number?
local function count(total, amount)
  state[total] = state[total] + (amount or 1)
end

-- Wakes the nodes on which the room sleeps.
local function note_change()
  count("stirs")
end

-- The first `limit` members of a sorted set whose score is at most `score`.
---@param key string
---@param score number|string
---@param limit number
local function up_to(key, score, limit)
  return redis.call("ZRANGE", key, "-inf", score, "BYSCORE", "LIMIT", 0, limit)
end
