-- Ends turns and places, and records sales and revocations.
-- Input  [Finish]
-- Reply  the number sold

local buyers = require("buyers")
local checkouts = require("checkouts")
local ending = require("ending")
local json = require("json")
local keys = require("keys")
local ledger = require("ledger")
local lines = require("line")
local room = require("room")
local step = require("step")
local tokens = require("tokens")
local turns = require("turns")

local state = room.state

-- One purchase may be reported with its order and without, in either sequence.
---@param finish table
---@param unnamed table an `UnnamedSale`
local function is_counted_already(finish, unnamed)
  if finish.order then
    local was_counted = redis.call("SISMEMBER", keys.receipts, unnamed.counted) == 1
    return was_counted and redis.call("SADD", keys.receipts, unnamed.named) == 1
  elseif finish.by_api and redis.call("HEXISTS", keys.buyers, finish.id) == 1 then
    return true
  end
  redis.call("SADD", keys.receipts, unnamed.counted)
  return false
end

-- Returns whether the sale is new.
---@param finish table
local function count_sale(finish)
  local sale = json.without_nulls(finish.sale)
  local is_turn_used = sale.turn_receipt and redis.call("SISMEMBER", keys.receipts, sale.turn_receipt) == 1
  if is_turn_used or redis.call("SADD", keys.receipts, sale.receipt) == 0 then
    return false
  end
  if sale.turn_receipt then
    redis.call("SADD", keys.receipts, sale.turn_receipt)
  end
  if sale.unnamed and is_counted_already(finish, sale.unnamed) then
    return false
  end
  local details = { user = sale.user, order = finish.order and finish.order.name }
  ledger.record_sale(finish.id, sale.items, details, turns.read(finish.id))
  redis.call("ZREM", keys.cooling, finish.id)
  return true
end

-- An order frees one turn. Whoever looks at it afterwards keeps theirs.
---@param finish table
local function may_end_turn(finish)
  local of_order = finish.order and json.given(finish.order.turn_freed)
  local receipt = of_order or finish.by_api and json.given(finish.by_api.turn_freed)
  if receipt and redis.call("SADD", keys.receipts, receipt) == 0 and (not of_order or finish.order.is_view) then
    return false
  elseif not (finish.by_api and buyers.is_lasting(finish.id)) then
    return true
  end
  -- The shop can know nothing of a place that a user has taken since, or of a turn that they have not heard of.
  local turn = turns.read(finish.id)
  return turn and not turns.is_unknown_to_visitor(turn)
end

---@param invitation string
local function revoke(invitation)
  if redis.call("ZSCORE", keys.revoked, invitation) then
    return
  end
  state.revoked_at = room.next_number()
  redis.call("ZADD", keys.revoked, state.revoked_at, invitation)
  -- Nodes refuse a token by the invitation's own id, but know nothing of the user whose it is.
  local holder = redis.call("HGET", keys.invited, invitation) or invitation
  if holder ~= invitation or turns.read(holder) or lines.find(holder) then
    ending.end_turn_or_place(holder, { up_to = room.next_number() }, true, "revoked")
  end
end

---@param id string
---@param fact table a `Fact`
local function note_fact(id, fact)
  if fact.is == "revoked" then
    revoke(id)
  elseif fact.is == "buyer" then
    local is_news = redis.call("HSETNX", keys.buyers, id, "") == 1
    if json.given(fact.claim_id) then
      redis.call("HSET", keys.buyers, id, fact.claim_id)
    end
    if is_news and buyers.is_lasting(id) and (turns.read(id) or lines.find(id)) then
      ending.end_turn_or_place(id, { up_to = room.next_number() }, true, nil)
    end
  elseif fact.is == "invited" then
    redis.call("HSET", keys.invited, fact.invitation, id)
  else
    redis.call("SADD", keys.receipts, unpack(fact.receipts))
  end
end

---@param finish table
local function settle(finish)
  local id, news, confirmed = finish.id, finish.ending, finish.confirmation
  if finish.fact then
    note_fact(id, finish.fact)
  end
  if finish.unlocks and checkouts.read(id).attempt == finish.unlocks then
    checkouts.forget(id)
  end
  local is_new_sale = finish.sale and count_sale(finish)
  if not may_end_turn(finish) and not is_new_sale then
    return
  end
  if is_new_sale and buyers.is_lasting(id) then
    -- The purchase also ends whatever place they have taken since.
    ending.end_turn_or_place(id, { up_to = room.next_number(), graced = news and news.graced }, false, nil)
  elseif news and not tokens.is_spent(id, news.number) then
    if finish.sale then
      -- A webhook may have reported the order first, and it knew of no buyer.
      redis.call("HSETNX", keys.buyers, id, "")
    end
    -- Of an end that is only being restored, nodes do not remember the cause.
    ending.end_turn_or_place(id, news, not finish.sale, not news.restored and "left" or nil)
  end
  if confirmed then
    local record = { confirmation = confirmed.sealed, up_to = confirmed.up_to }
    checkouts.write(id, record, confirmed["until"] - state.stalled)
  end
end

return step.run(function(finishes)
  for _, finish in ipairs(finishes) do
    settle(json.without_nulls(finish))
  end
  return json.encode(state.sold)
end)
