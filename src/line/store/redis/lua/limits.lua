-- What the stock, the cap and the rate allow now.

local budget = require("budget")
local constants = require("constants")
local keys = require("keys")
local lines = require("line")
local recovery = require("recovery")
local room = require("room")
local rules = require("rules")
local unreached = require("unreached")

local limits = {}

local min, max = math.min, math.max

-- Nil in a room without stock.
function limits.unsold()
  return rules.stock and max(rules.stock - room.state.sold, 0)
end

-- Items that are neither sold nor reserved. Nil in a room without stock.
function limits.free_items()
  return rules.stock and max(limits.unsold() - redis.call("ZCARD", keys.active) - redis.call("ZCARD", keys.cooling), 0)
end

-- The turns that the cap counts, and those of staff. Stored data may list staff whose turns have ended.
---@return number, number
function limits.count_turns()
  local staff = redis.call("ZINTERCARD", "2", keys.staff, keys.active)
  return redis.call("ZCARD", keys.active) - staff, staff
end

function limits.is_moving()
  local has_opened = false
  for rank = 1, #lines.all do
    has_opened = has_opened or not lines.all[rank].is_early
  end
  local has_gaps = rules.is_contested and recovery.is_rebuilding()
  return has_opened and recovery.may_admit() and not (rules.paused or room.is_closed or has_gaps)
end

-- How many turns may begin now.
function limits.allowance()
  if not limits.is_moving() then
    return 0
  end
  local allowed = budget.available()
  if rules.max_active then
    allowed = min(allowed, rules.max_active - limits.count_turns())
  end
  if rules.stock then
    allowed = min(allowed, limits.free_items())
  end
  return max(allowed, 0)
end

-- The last lane may be one scalper, so it never has more than half of the unsold items reserved.
-- Nor is it served while those ahead of it are held back, or have yet to return.
---@param line Line
function limits.allowance_in(line)
  if line.id ~= constants.LAST then
    return math.huge
  elseif rules.holds_last or recovery.is_rebuilding() then
    return 0
  end
  return rules.stock and max(limits.free_items() - math.floor(limits.unsold() / 2), 0) or math.huge
end

-- Whether a newcomer to `line` is admitted at once, with `waiting` in the lines that have opened.
---@param line Line
---@param waiting number
function limits.is_quiet(line, waiting)
  local is_next = waiting == 0 and not (line.is_early or recovery.is_rebuilding() or unreached.has_any())
  return is_next and min(limits.allowance(), limits.allowance_in(line)) > 0
end

return limits
