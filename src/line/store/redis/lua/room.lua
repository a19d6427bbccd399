-- The room's state and its time. Nothing here writes to Redis: `step.lua` saves the state when the step is done.

local constants = require("constants")
local keys = require("keys")
local rules = require("rules")
local time = require("time")

local now = time.now

local saved, fields = {}, redis.call("HGETALL", keys.state)
for i = 1, #fields, 2 do
  saved[fields[i]] = fields[i + 1]
end

local state = setmetatable({}, {
  __index = function(_, name)
    local text = saved[name]
    return text and tonumber(text) or 0
  end,
})

local is_new = state.born == 0
if is_new then
  state.format, state.born, state.last, state.called_at = constants.FORMAT, now, now - 1, now
end

-- Only a tick shows that the room is being served. A node that hears no replies goes on calling, but ticks no more.
state.called_at = math.max(math.min(rules.slept_until or 0, now), state.called_at)
local gap = now - state.called_at
if gap > constants.STALL then
  state.stalled, state.called_at, state.resumed_at = state.stalled + gap, now, now
elseif gap < 0 then
  -- The machine's clock has been set back.
  state.stalled, state.called_at = state.stalled + gap, now
end

local is_before_opening = rules.opens_at ~= nil and now < rules.opens_at

local room = {
  -- The fields of the state as this step found them, as text.
  saved = saved,
  -- Holds this step's changes, and reads through to `saved` as numbers. A field that was never written is 0.
  state = state,
  -- The room had no data before this step.
  is_new = is_new,
  now = now,
  -- Deadlines and the budget run on this time, which leaves out outages, so that they cost nobody anything.
  clock = now - state.stalled,
  is_before_opening = is_before_opening,
  is_closed = not is_before_opening and rules.closes_at ~= nil and now >= rules.closes_at,
}

-- For replies, where a field that was never written is left out.
---@param name string
---@return number?
function room.optional(name)
  local value = state[name]
  if value ~= 0 then
    return value
  end
end

-- A number that no earlier one equals or exceeds, even after a loss of data.
function room.next_number()
  local last = state.last
  state.last = last < now and now or last + 1
  return state.last
end

-- Keeps later numbers above one that came from elsewhere.
---@param number number
function room.note_number(number)
  state.last = math.max(state.last, number)
end

---@param total string
---@param amount number?
function room.count(total, amount)
  state[total] = state[total] + (amount or 1)
end

-- Wakes the nodes on which the room sleeps.
function room.note_change()
  state.stirs = state.stirs + 1
end

return room
