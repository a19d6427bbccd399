-- How many tickets each address has had, by its keyed hash. One score holds both the second at which the
-- count lapses and the count itself, so that the set is in the order in which it is trimmed.

local COUNT_LIMIT = 2 ^ 20
local addresses = {}

-- No count lapses before the opening, so one draw has one allowance.
local lapsed_up_to = before_opening and 0 or floor(now / 1000000) * COUNT_LIMIT

---@param member string
local function live_score(member)
  local score = tonumber(redis.call("ZSCORE", ADDRESSES, member))
  return score and score > lapsed_up_to and score
end

---@param member string?
---@param allowance_of_member number
local function has_had(member, allowance_of_member)
  return member and (live_score(member) or 0) % COUNT_LIMIT >= allowance_of_member
end

---@param origin table
function addresses.is_crowded(origin)
  local each = rules.tickets_per_address
  return has_had(origin.address, each) or has_had(given(origin.block), BLOCK_ALLOWANCE * each)
end

---@param origin table?
function addresses.count(origin)
  for _, member in ipairs(origin and { origin.address, given(origin.block) } or {}) do
    local score = live_score(member)
    if score or redis.call("ZCARD", ADDRESSES) < rules.max_addresses then
      redis.call("ZADD", ADDRESSES, (score or floor((now + COUNTED_FOR) / 1000000) * COUNT_LIMIT) + 1, member)
    end
  end
end

-- Returns whether there may be more to drop.
function addresses.trim()
  local lapsed = up_to(ADDRESSES, lapsed_up_to, TRIM)
  if #lapsed > 0 then
    redis.call("ZREM", ADDRESSES, unpack(lapsed))
  end
  return #lapsed == TRIM
end
