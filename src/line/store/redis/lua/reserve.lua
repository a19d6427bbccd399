-- These visitors have requests open. If a turn has just ended its item stays reserved, and if it is
-- provisional it does not yet give way.
-- Input  [id], at least one
-- Reply  null

---@param key string
---@param span number
local function postpone(key, span)
  local deadline, members = format("%d", clock + span), {}
  for i, id in ipairs(input) do
    members[2 * i - 1], members[2 * i] = deadline, id
  end
  redis.call("ZADD", key, "XX", unpack(members))
end

postpone(COOLING_ITEMS, COOLING)
postpone(PROVISIONAL, PROVISIONAL_FOR)
return reply("null")
