-- How often each has joined their lane. One who keeps leaving and joining would hold up all the lines behind it.

local constants = require("constants")
local keys = require("keys")
local lines = require("line")

local lanes = {}

-- Only an invitation or a login leads to it.
---@param line Line
function lanes.is_privileged(line)
  return line.id ~= constants.ORDINARY and line.id ~= constants.LAST
end

-- The visitor has joined the lane often enough, and others are waiting behind it.
---@param id string
---@param lane Line
function lanes.is_used_up(id, lane)
  local entries = lanes.is_privileged(lane) and tonumber(redis.call("HGET", keys.lane_entries, id)) or 0
  if entries < constants.LANE_ENTRIES then
    return false
  end
  for rank = lane.rank + 1, #lines.all do
    local line = lines.all[rank]
    if line.id ~= constants.LAST and not line.is_early and lines.length_of(line) > 0 then
      return true
    end
  end
  return false
end

---@param id string
---@param line Line
function lanes.count_entry(id, line)
  if lanes.is_privileged(line) and not line.is_early then
    redis.call("HINCRBY", keys.lane_entries, id, 1)
  end
end

return lanes
