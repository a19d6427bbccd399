-- Which of a visitor's tokens are void.

local keys = require("keys")
local room = require("room")

local tokens = {}

-- The number up to which a visitor's own tokens are void.
---@param id string
function tokens.spent_up_to(id)
  return tonumber(redis.call("ZSCORE", keys.spent, id)) or 0
end

---@param id string
---@param number number
function tokens.is_spent(id, number)
  return number <= room.state.reset_at or number <= tokens.spent_up_to(id)
end

return tokens
