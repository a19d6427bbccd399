-- Bounded work at the front of a sorted set.

local constants = require("constants")

local sorted = {}

local format = string.format

-- The first `limit` members whose score is at most `score`.
---@param key string
---@param score number|string a whole number, or "+inf"
---@param limit number
---@return string[]
function sorted.up_to(key, score, limit)
  -- Redis takes far longer to format a number than Lua takes for a whole one.
  local highest = score == "+inf" and score or format("%d", score)
  return redis.call("ZRANGE", key, "-inf", highest, "BYSCORE", "LIMIT", "0", format("%d", limit))
end

-- Removes up to `TRIM` members whose score is at most `score`. Returns them, and whether there may be more.
---@param key string
---@param score number
---@return string[], boolean
function sorted.trim(key, score)
  local members = sorted.up_to(key, score, constants.TRIM)
  if #members > 0 then
    redis.call("ZREM", key, unpack(members))
  end
  return members, #members == constants.TRIM
end

return sorted
