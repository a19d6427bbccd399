-- Part of the tick. A turn's deadline was set by the timeouts of its day. When those are shortened, it
-- is brought forward. There may be many turns, so they are walked over several ticks, and the walk keeps
-- the timeouts that it began with, whichever node goes on with it.

local TURNS_PER_STRETCH = 500

-- Returns whether the walk goes on.
local function shorten_turns()
  if state.shortening == 0 then
    if state.pass_lease == rules.pass_lease and optional("max_session") == rules.max_session then
      return false
    end
    state.pass_lease, state.max_session = rules.pass_lease, rules.max_session or 0
  end
  local cursor, turns = unpack(redis.call("HSCAN", TURNS, state.shortening, "COUNT", TURNS_PER_STRETCH))
  for i = 1, #turns, 2 do
    local taken_at = cjson.decode(turns[i + 1]).taken_at
    if taken_at then
      local deadline = deadline_for(taken_at, now + state.pass_lease, optional("max_session"))
      redis.call("ZADD", ACTIVE, "XX", "LT", deadline, turns[i])
    end
  end
  state.shortening = tonumber(cursor)
  return state.shortening ~= 0
end
