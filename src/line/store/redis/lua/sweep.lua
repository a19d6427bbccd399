-- Sets aside those who have gone silent.

local buyers = require("buyers")
local constants = require("constants")
local leases = require("leases")
local lines = require("line")
local places = require("places")
local records = require("records")
local room = require("room")

local sweep = {}

local state, clock = room.state, room.clock

-- A ticket brings its place back by itself. A lasting id may return on another device, without it.
---@param line Line
---@param ids string[]
function sweep.set_aside(line, ids)
  if #ids == 0 then
    return
  end
  for _, id in ipairs(ids) do
    if buyers.is_lasting(id) then
      places.keep(id, line.id, lines.score_of(line, id), places.read(id).misses)
    end
    records.note_departure(id, "went_silent")
  end
  lines.dequeue(line, unpack(ids))
  room.count("dropped", #ids)
end

-- Walks a stretch of a line, starting over at its end.
---@param line Line
local function walk_line(line)
  local SWEEP, SWEEP_DROPS, has_lapsed = constants.SWEEP, constants.SWEEP_DROPS, leases.has_lapsed
  local after = string.format("(%d", state[line.swept_to])
  local stretch = redis.call("ZRANGE", line.waiting, after, "+inf", "BYSCORE", "LIMIT", "0", SWEEP)
  local their_leases = #stretch > 0 and redis.call("HMGET", line.leases, unpack(stretch)) or {}
  local silent = {}
  for i = 1, #stretch do
    if #silent < SWEEP_DROPS and has_lapsed(their_leases[i]) then
      silent[#silent + 1] = stretch[i]
    end
  end
  local more = #silent == SWEEP_DROPS
  local reached = more and silent[#silent] or stretch[SWEEP]
  state[line.swept_to] = reached and lines.score_of(line, reached) or 0
  sweep.set_aside(line, silent)
  return more
end

-- Returns whether there may be more to set aside.
function sweep.walk_lines()
  if clock < state.sweep_at then
    return false
  end
  local more = false
  for _, line in ipairs(lines.all) do
    more = walk_line(line) or more
  end
  state.sweep_at = more and clock or clock + constants.SWEEP_PAUSE
  return more
end

return sweep
