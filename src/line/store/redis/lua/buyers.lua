-- Who may buy only once, and whether they have.

local keys = require("keys")
local rules = require("rules")

local buyers = {}

-- A user, or the holder of an invitation, comes back under the same id on any device, and may buy once.
---@param id string
function buyers.is_lasting(id)
  return rules.identity or string.sub(id, -3) == "inv"
end

---@param id string
function buyers.has_bought(id)
  return buyers.is_lasting(id) and redis.call("HEXISTS", keys.buyers, id) == 1
end

return buyers
