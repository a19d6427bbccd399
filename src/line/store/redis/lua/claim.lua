-- Spends each turn on one item. The count and the stream entry change together.
-- Input  [Claim]
-- Reply  [Claimed]

---@param claim_id string
local function item_json(claim_id)
  return encode({ item = { claim_id = claim_id, sold = state.sold } })
end

return reply_to_each(function(claim)
  local id = claim.id
  local earlier = redis.call("HGET", BUYERS, id)
  if earlier and earlier ~= "" then
    return item_json(earlier)
  end
  if not recovery.may_admit() then
    return '"retry"'
  end
  if unsold() == 0 then
    return '"sold_out"'
  end
  local turn, number = read_turn(id), given(claim.number)
  if not turn or not number or is_spent(id, number) or has_bought(id) then
    return '"no_turn"'
  end
  close_turn(id, false)
  if turn.stage == "held" then
    enter(turn, number, now)
  end
  record_sale(id, 1, { user = given(claim.user), claim_id = claim.claim_id }, turn)
  spend(id, stamp(), "finished")
  return item_json(claim.claim_id)
end)
