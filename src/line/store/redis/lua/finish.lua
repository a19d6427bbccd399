-- Ends turns and places, and records sales and revocations.
-- Input  [Finish]
-- Reply  the number sold

-- Returns whether the sale is new.
---@param finish table
local function count_sale(finish)
  local sale = without_nulls(finish.sale)
  local is_turn_used = sale.turn_receipt and redis.call("SISMEMBER", RECEIPTS, sale.turn_receipt) == 1
  if is_turn_used or redis.call("SADD", RECEIPTS, sale.receipt) == 0 then
    return false
  end
  if sale.turn_receipt then
    redis.call("SADD", RECEIPTS, sale.turn_receipt)
  end
  local details = { user = sale.user, order = finish.order and finish.order.name }
  record_sale(finish.id, sale.items, details, read_turn(finish.id))
  redis.call("ZREM", COOLING_ITEMS, finish.id)
  return true
end

-- An order frees one turn. Whoever looks at it afterwards keeps theirs.
---@param finish table
local function may_end_turn(finish)
  local receipt = finish.order and given(finish.order.turn_freed)
  return not receipt or redis.call("SADD", RECEIPTS, receipt) == 1 or not finish.order.is_view
end

---@param invitation string
local function revoke(invitation)
  if redis.call("ZSCORE", REVOKED, invitation) then
    return
  end
  state.revoked_at = stamp()
  redis.call("ZADD", REVOKED, state.revoked_at, invitation)
  -- Nodes refuse a token by the invitation's own id, but know nothing of the user whose it is.
  local holder = redis.call("HGET", INVITED, invitation) or invitation
  if holder ~= invitation or read_turn(holder) or find(holder) then
    end_turn_or_place(holder, { up_to = stamp() }, true, "revoked")
  end
end

---@param finish table
local function settle(finish)
  local id, ending, confirmed = finish.id, finish.ending, finish.confirmation
  if finish.bar == "revoked" then
    revoke(id)
  elseif finish.bar == "bought" then
    redis.call("HSETNX", BUYERS, id, "")
  end
  if finish.unlocks and read_checkout(id).attempt == finish.unlocks then
    forget_checkouts(id)
  end
  local is_new_sale = finish.sale and count_sale(finish)
  if not may_end_turn(finish) and not is_new_sale then
    return
  end
  if is_new_sale and is_lasting(id) then
    -- The purchase also ends whatever place they have taken since.
    end_turn_or_place(id, { up_to = stamp(), graced = ending and ending.graced }, false, nil)
  elseif ending and not is_spent(id, ending.number) then
    if finish.sale then
      -- A webhook may have reported the order first, and it knew of no buyer.
      redis.call("HSETNX", BUYERS, id, "")
    end
    -- Of an end that is only being restored, nodes do not remember the cause.
    end_turn_or_place(id, ending, not finish.sale, not ending.restored and "left" or nil)
  end
  if confirmed then
    write_checkout(id, { confirmation = confirmed.sealed, up_to = confirmed.up_to }, confirmed["until"] - state.stalled)
  end
end

for _, finish in ipairs(input) do
  settle(without_nulls(finish))
end
return reply(encode(state.sold))
