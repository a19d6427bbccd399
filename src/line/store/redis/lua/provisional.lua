-- Tickets and turns of clients that may keep no token, such as monitors and link previews. They are
-- provisional until their token comes back, and give way to a visitor who is known to be there.

local provisional = {}

-- Only a cap or a stock can be held against someone, and a login shows that there is a user.
---@param entry string
function provisional.applies_to(entry)
  local is_scarce = rules.max_active ~= nil or rules.stock ~= nil
  return is_scarce and not rules.identity and (entry == "request" or entry == "once")
end

-- When a provisional ticket may be passed over. Nil for a firm one.
---@param lease_end string
function provisional.yields_at(lease_end)
  if is_provisional(lease_end) then
    return struct.unpack(LEASE, lease_end) * 1000 - rules.first_lease + PROVISIONAL_FOR
  end
end

---@param lease_end string|false
function provisional.may_yield(lease_end)
  local yields_at = lease_end and provisional.yields_at(lease_end)
  return yields_at and yields_at <= clock
end

---@param id string
local function displace(id)
  redis.call("ZREM", PROVISIONAL, id)
  local turn = read_turn(id)
  if turn and turn.stage == "held" then
    expire_turn(id, turn)
  elseif turn and turn.stage == "entered" then
    -- Its pass is in date, so every node must hear that the turn is over.
    close_turn(id, false)
    spend(id, stamp(), "gave_way")
  end
end

-- Whether ending a provisional turn could let someone in.
function provisional.is_in_the_way()
  local has_budget = not rate or budget.available() > 0
  return has_budget and is_moving() and #up_to(PROVISIONAL, clock, 1) > 0
end

local displaced = 0

-- Ends provisional turns until there is room for one more.
function provisional.make_room()
  while displaced < TURNS_PER_TICK and provisional.is_in_the_way() and allowance() == 0 do
    displace(up_to(PROVISIONAL, clock, 1)[1])
    displaced = displaced + 1
  end
end
