-- How many tickets each address has had, by its keyed hash. One score holds both the second at which the
-- count lapses and the count itself, so that the set is in the order in which it is trimmed.

local constants = require("constants")
local json = require("json")
local keys = require("keys")
local room = require("room")
local rules = require("rules")

local COUNT_LIMIT = 2 ^ 20

local addresses = {
  -- The highest score that has lapsed. None does before the opening, so one draw has one allowance.
  lapsed_up_to = room.is_before_opening and 0 or math.floor(room.now / 1000000) * COUNT_LIMIT,
}

---@param member string
local function live_score(member)
  local score = tonumber(redis.call("ZSCORE", keys.addresses, member))
  return score and score > addresses.lapsed_up_to and score
end

---@param member string?
---@param allowance number
local function has_had(member, allowance)
  return member and (live_score(member) or 0) % COUNT_LIMIT >= allowance
end

---@param origin table
function addresses.is_crowded(origin)
  local each = rules.tickets_per_address
  return has_had(origin.address, each) or has_had(json.given(origin.block), constants.BLOCK_ALLOWANCE * each)
end

---@param origin table?
function addresses.count_ticket(origin)
  if not origin then
    return
  end
  local empty_score = math.floor((room.now + constants.COUNTED_FOR) / 1000000) * COUNT_LIMIT
  for _, member in ipairs({ origin.address, json.given(origin.block) }) do
    local score = live_score(member)
    if score or redis.call("ZCARD", keys.addresses) < rules.max_addresses then
      redis.call("ZADD", keys.addresses, (score or empty_score) + 1, member)
    end
  end
end

return addresses
