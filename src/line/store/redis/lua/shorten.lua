-- A turn's deadline was set by the timeouts of its day. When those are shortened, it is brought forward.
-- There may be many turns, so they are walked over several ticks, and the walk keeps the timeouts that it
-- began with, whichever node goes on with it.

local keys = require("keys")
local room = require("room")
local rules = require("rules")
local turns = require("turns")

local shorten = {}

local TURNS_PER_STRETCH = 500
local state = room.state

-- Returns whether the walk goes on.
function shorten.walk_turns()
  if state.shortening == 0 then
    if state.pass_lease == rules.pass_lease and room.optional("max_session") == rules.max_session then
      return false
    end
    state.pass_lease, state.max_session = rules.pass_lease, rules.max_session or 0
  end
  local cursor, found = unpack(redis.call("HSCAN", keys.turns, state.shortening, "COUNT", TURNS_PER_STRETCH))
  local pass_until, max_session = room.now + state.pass_lease, room.optional("max_session")
  for i = 1, #found, 2 do
    local taken_at = cjson.decode(found[i + 1]).taken_at
    if taken_at then
      redis.call("ZADD", keys.active, "XX", "LT", turns.deadline_for(taken_at, pass_until, max_session), found[i])
    end
  end
  state.shortening = tonumber(cursor)
  return state.shortening ~= 0
end

return shorten
