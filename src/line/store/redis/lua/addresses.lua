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
function addresses.has_had(member, allowance)
  return member and (live_score(member) or 0) % COUNT_LIMIT >= allowance
end

---@param origin table
function addresses.is_crowded(origin)
  local each, has_had = rules.tickets_per_address, addresses.has_had
  return has_had(origin.address, each) or has_had(json.given(origin.block), constants.BLOCK_ALLOWANCE * each)
end

---@param member string?
function addresses.count_ticket(member)
  if not member then
    return
  end
  local score = live_score(member)
  if score or redis.call("ZCARD", keys.addresses) < rules.max_addresses then
    score = score or math.floor((room.now + constants.COUNTED_FOR) / 1000000) * COUNT_LIMIT
    redis.call("ZADD", keys.addresses, score % COUNT_LIMIT < COUNT_LIMIT - 1 and score + 1 or score, member)
  end
end

return addresses
