-- Spends each turn on one item. The count and the stream entry change together.
-- Input  [Claim]
-- Reply  [Claimed]

local admission = require("admission")
local buyers = require("buyers")
local json = require("json")
local keys = require("keys")
local ledger = require("ledger")
local limits = require("limits")
local recovery = require("recovery")
local room = require("room")
local step = require("step")
local tokens = require("tokens")
local turns = require("turns")

---@param claim_id string
local function item_json(claim_id)
  return json.encode({ item = { claim_id = claim_id, sold = room.state.sold + room.state.cancelled } })
end

return step.run_for_each(function(claim)
  local id = claim.id
  local earlier = redis.call("HGET", keys.buyers, id)
  if earlier and earlier ~= "" then
    return item_json(earlier)
  end
  if not recovery.may_admit() then
    return '"retry"'
  end
  if limits.unsold() == 0 then
    return '"sold_out"'
  end
  local turn, number = turns.read(id), json.given(claim.number)
  if not turn or not number or tokens.is_spent(id, number) or buyers.has_bought(id) then
    return '"no_turn"'
  end
  admission.close_turn(id, false)
  if turn.stage == "held" then
    admission.count_entry(turn, number, room.now)
  end
  ledger.record_sale(id, 1, { user = json.given(claim.user), claim_id = claim.claim_id }, turn)
  admission.spend_tokens(id, room.next_number(), "finished")
  return item_json(claim.claim_id)
end)
