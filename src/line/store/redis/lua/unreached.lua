-- Those in a long line whose turns have come before they were due to ask again. Newcomers wait behind them.

local constants = require("constants")
local keys = require("keys")
local leases = require("leases")
local room = require("room")
local rules = require("rules")
local sorted = require("sorted")

local unreached = {}

local state = room.state

function unreached.has_any()
  return state.unreached_since > 0
end

---@param id string
---@param lease string
function unreached.note_offer(id, lease)
  local lease_end = leases.end_of(lease)
  if lease_end > room.clock + rules.ticket_lease then
    redis.call("ZADD", keys.unreached, lease_end, id)
    state.unreached_since = unreached.has_any() and state.unreached_since or state.last
  end
end

---@param id string
function unreached.forget(id)
  if unreached.has_any() then
    redis.call("ZREM", keys.unreached, id)
  end
end

function unreached.forget_silent()
  if unreached.has_any() then
    sorted.trim(keys.unreached, room.clock)
    if redis.call("ZCARD", keys.unreached) == 0 then
      state.unreached_since = 0
    end
  end
end

-- The highest score in a line that may be offered a turn.
---@param line_id number
function unreached.highest_score(line_id)
  local waits = line_id == constants.ORDINARY or line_id == constants.LAST
  return waits and unreached.has_any() and state.unreached_since or math.huge
end

-- `Unreached` in Rust.
function unreached.figures()
  return unreached.has_any() and { count = redis.call("ZCARD", keys.unreached), since = state.unreached_since } or nil
end

return unreached
