-- A lease says when a visitor in line counts as silent. It is milliseconds in six bytes, the most that Redis
-- fits in its smallest allocation. A provisional ticket's has a seventh byte.

local room = require("room")

local leases = { PROVISIONAL_MARK = "p" }

local LAYOUT = ">I6"
local clock = room.clock

---@param span number
---@return string
function leases.lasting(span)
  return struct.pack(LAYOUT, math.floor((clock + span) / 1000))
end

---@param lease string
function leases.end_of(lease)
  return struct.unpack(LAYOUT, lease) * 1000
end

---@param lease string
function leases.is_provisional(lease)
  return #lease > 6
end

---@param lease string|false
function leases.has_lapsed(lease)
  return not lease or struct.unpack(LAYOUT, lease) * 1000 <= clock
end

return leases
