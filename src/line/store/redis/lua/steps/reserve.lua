-- These visitors have requests open. If a turn has just ended its item stays reserved, and if it is
-- provisional it does not yet give way.
-- Input  [id], at least one
-- Reply  null

local constants = require("constants")
local keys = require("keys")
local room = require("room")
local step = require("step")

---@param ids string[]
---@param span number
local function with_deadlines(ids, span)
  local deadline, members = string.format("%d", room.clock + span), {}
  for i, id in ipairs(ids) do
    members[2 * i - 1], members[2 * i] = deadline, id
  end
  return unpack(members)
end

return step.run(function(ids)
  redis.call("ZADD", keys.cooling, "XX", "GT", with_deadlines(ids, constants.COOLING))
  redis.call("ZADD", keys.provisional, "XX", with_deadlines(ids, constants.PROVISIONAL_FOR))
  return "null"
end)
