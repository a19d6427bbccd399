-- The places that are kept for visitors who were set aside.

local constants = require("constants")
local keys = require("keys")
local room = require("room")

local places = {}

-- There is no score if no place is kept.
---@param id string
---@return { score: number?, line: number, misses: number }
function places.read(id)
  local record = redis.call("HGET", keys.places, id)
  if not record then
    return { misses = 0, line = constants.ORDINARY }
  end
  local score, misses, line = string.match(record, "(%d+) (%d+) ?(%d*)")
  return { score = tonumber(score), misses = tonumber(misses) or 0, line = tonumber(line) or constants.ORDINARY }
end

---@param id string
---@param line_id number
---@param score number
---@param misses number
function places.keep(id, line_id, score, misses)
  local layout = line_id == constants.ORDINARY and "%d %d" or "%d %d %d"
  redis.call("HSET", keys.places, id, string.format(layout, score, misses, line_id))
  redis.call("ZADD", keys.aside, room.now, id)
end

---@param id string
function places.forget(id)
  if redis.call("ZREM", keys.aside, id) == 1 then
    redis.call("HDEL", keys.places, id)
  end
end

return places
