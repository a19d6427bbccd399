-- Does what support asks, and says where the visitor then is.
-- Input  SupportRequest
-- Reply  Whereabouts

local id = input.id

local function departed()
  records.save()
  local score = tonumber(redis.call("ZSCORE", DEPARTURES, id))
  if score then
    return { why = records.DEPARTURES[score % records.CODES], at = floor(score / records.CODES) * 1000 }
  end
end

local function whereabouts()
  local found = { departed = departed(), kept_score = kept_place(id).score }
  found.has_bought = redis.call("HEXISTS", BUYERS, id) == 1
  local turn, line, score = read_turn(id), find(id)
  if line then
    local position = count_ahead(line) + redis.call("ZRANK", line.waiting, id) + 1
    found.in_line = { line = line.id, score = score, position = position }
  end
  if turn then
    found.in_turn = {
      line = turn.line or ORDINARY,
      has_entered = turn.stage ~= "held",
      since = turn.taken_at or turn.number,
      ["until"] = pass_end(id, turn),
    }
  end
  return found
end

---@param found table
local function may_come_back(found)
  local why = found.departed and found.departed.why
  local has_ticket = found.kept_score or why == "went_silent" or why == "missed_turn"
  return has_ticket or (why and is_lasting(id))
end

local function put_first()
  local line = find(id)
  if line then
    enqueue(line, id, FIRST_SCORE, rules.ticket_lease)
  end
  -- They were told to ask again much later. With one miss against it, their turn is held for longer.
  keep_place(id, line and line.id or kept_place(id).line, FIRST_SCORE, 1)
  -- Nodes then stop going by the score in their ticket, and ask here.
  log("offered", id, now)
end

local found = whereabouts()
if input.action == "put_first" and not found.in_turn and not has_bought(id) then
  if found.in_line or may_come_back(found) then
    put_first()
  end
elseif input.action == "send_away" and (found.in_turn or found.in_line or may_come_back(found)) then
  end_turn_or_place(id, { up_to = stamp() }, true, "sent_away")
end
return reply(encode(whereabouts()))
