-- Opens every script: loads the room's state and settles the time and the rules in force.
--
-- KEYS     the room's keys, in the order below
-- ARGV[1]  the file's rules, values derived from them, and what the calling node has seen
-- ARGV[2]  the step's input
-- Errors   ROPELINE_NEWER <format>; ROPELINE_LOST if the node has seen more than is here

local STATE, WAITING, LEASES, ACTIVE, TURNS, COOLING_ITEMS, SPENT, ASIDE, PLACES = unpack(KEYS, 1, 9)
local LOG, SALES, BUYERS, RECEIPTS, NODES, TRAFFIC, HISTORY = unpack(KEYS, 10, 16)

local call, input = cjson.decode(ARGV[1]), cjson.decode(ARGV[2])
local min, max, floor = math.min, math.max, math.floor
local now = read_clock(call)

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

if state.format > FORMAT then
  return redis.error_reply("ROPELINE_NEWER " .. saved.format)
end
local behind = call.known.born ~= 0 and (call.known.born ~= state.born or call.known.last > state.last)
if behind and STEP ~= "recover" then
  return redis.error_reply("ROPELINE_LOST data")
end
if state.born == 0 then
  state.format, state.born, state.called_at = FORMAT, now, now
end

-- Deadlines and the budget run on `clock`, which leaves out outages, so that they cost nobody anything.
local gap = now - state.called_at
if gap < 0 or gap > STALL then
  state.stalled = state.stalled + gap
end
state.called_at = now
local clock = now - state.stalled

local overrides = cjson.decode(saved.overrides or "{}")
local rules = setmetatable({}, {
  __index = function(_, name)
    if overrides[name] ~= nil then
      return overrides[name]
    end
    return given(call.rules[name])
  end,
})
local before_opening = rules.opens_at ~= nil and now < rules.opens_at
local closed = not before_opening and rules.closes_at ~= nil and now >= rules.closes_at

local NEVER_HALTED, HALTED, RESUMED = 0, 1, 2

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

-- Saves the state. Every script ends by returning through it.
---@param json string
local function reply(json)
  local changes = {}
  for name, value in pairs(state) do
    changes[#changes + 1] = name
    changes[#changes + 1] = value
  end
  redis.call("HSET", STATE, unpack(changes))
  return json
end
