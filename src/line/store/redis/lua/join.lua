-- Gives each newcomer a place, or a turn if the room is quiet. Refused when Redis is out of memory.
-- Input  [Join], at least one
-- Reply  [Standing]

local first_lease = lease(rules.first_lease)

local sale_is_over
if closed then
  sale_is_over = '"closed"'
elseif unsold() == 0 then
  sale_is_over = '"sold_out"'
end

-- Most are strangers who go to the back, so they are looked up together and written together.
local ids, is_known = {}, {}
for i, join in ipairs(input) do
  ids[i] = join.id
end

---@param hash string
local function note_members(hash)
  for i, value in ipairs(redis.call("HMGET", hash, unpack(ids))) do
    if value then
      is_known[ids[i]] = true
    end
  end
end

note_members(TURNS)
note_members(PLACES)
for _, line in ipairs(lines) do
  note_members(line.leases)
  line.length, line.new_members, line.new_leases = length_of(line), {}, {}
end

---@param line table
---@param id string
---@param score number
---@param is_firm boolean
local function add_later(line, id, score, is_firm)
  local members, leases, last = line.new_members, line.new_leases, #line.new_members
  members[last + 1], members[last + 2] = format("%d", score), id
  leases[last + 1], leases[last + 2] = id, is_firm and first_lease or first_lease .. PROVISIONAL_MARK
  if is_firm then
    note_firm_ticket(score)
  end
  line.length = line.length + 1
end

local function write_lines()
  for _, line in ipairs(lines) do
    if #line.new_members > 0 then
      redis.call("ZADD", line.waiting, unpack(line.new_members))
      redis.call("HSET", line.leases, unpack(line.new_leases))
      line.new_members, line.new_leases = {}, {}
    end
  end
end

-- Takes the visitor out of their line. Returns it and their score, if they were waiting.
---@param id string
local function take_out(id)
  write_lines()
  local line, score = find(id)
  if line then
    dequeue(line, id)
    line.length = line.length - 1
  end
  return line, score
end

-- The visitor's turn, if they have one that is still of use.
---@param id string
local function live_turn_json(id)
  local turn = read_turn(id)
  if not turn then
    return nil
  end
  if now < pass_end(id, turn) then
    return turn_json(id, turn)
  end
  -- The turn outlasts its pass by a moment, but is of no more use to its user.
  expire_turn(id, turn)
end

---@param join table
---@param line table
---@param number number
local function new_score(join, line, number)
  return line.is_early and rules.early == "lottery" and given(join.draw) or number
end

-- A repeat, or the same visitor on another device. A user may have been invited since.
---@param join table
local function rejoin(join)
  write_lines()
  local id, wanted = join.id, line_for(join.line)
  local line, score = find(id)
  local is_firm = not provisional.applies_to(join.entry)
  local stays = line and not (is_firm and is_provisional(redis.call("HGET", line.leases, id)))
  if not line then
    local kept = kept_place(id)
    if not kept.score then
      return nil
    end
    line, score = line_for(kept.line), kept.score
  end
  local number = stamp()
  if wanted.id ~= ORDINARY and wanted.id ~= LAST and is_better(wanted, line) then
    line, score, stays = wanted, score == FIRST_SCORE and score or new_score(join, wanted, number), false
  end
  if not stays then
    take_out(id)
    add_later(line, id, score, is_firm)
    write_lines()
  end
  return waiting_json(line, id, number, score)
end

local is_front_firm = false

-- Takes a provisional ticket out of a full line, if there is one near the front.
local function free_a_place()
  if is_front_firm then
    return false
  end
  write_lines()
  local line = line_for(ORDINARY)
  local front = up_to(line.waiting, "+inf", FULL_LINE_SEARCH)
  for i, lease_end in ipairs(#front > 0 and redis.call("HMGET", line.leases, unpack(front)) or {}) do
    if provisional.may_yield(lease_end) then
      take_out(front[i])
      count("dropped")
      records.note_departure(front[i], "went_silent")
      return true
    end
  end
  is_front_firm = true
  return false
end

-- Those behind never make a line full. A ticket in the last one may yet be lifted, so the stock does not limit it.
---@param line table
local function is_full(line)
  local limit = rules.max_waiting
  if rules.stock and rules.waiting_per_item and not line.is_early and line.id ~= LAST then
    limit = min(limit, unsold() * rules.waiting_per_item)
  end
  return count_ahead(line) + line.length >= limit
end

---@param join table
---@param line_id number
local function walk_in(join, line_id)
  count("joined")
  records.count("arrived", line_id)
  return turn_json(join.id, begin_turn(join.id, join.entry == "ask" and "held" or "entered", line_id))
end

---@param join table
---@param line table
---@param is_firm boolean
local function may_walk_in(join, line, is_firm)
  local waiting = count_opened()
  if waiting == 0 then
    budget.refill(false)
    if is_firm and not line.is_early and not recovery.is_rebuilding() then
      provisional.make_room()
    end
  end
  if not is_quiet(line, waiting) then
    return false
  end
  if rate then
    budget.spend_on_newcomer()
  end
  if not is_firm then
    redis.call("ZADD", PROVISIONAL, clock + PROVISIONAL_FOR, join.id)
  end
  return true
end

---@param join table
local function arrive(join)
  local line, is_firm = line_for(join.line), not provisional.applies_to(join.entry)
  if line.is_early and rules.early == "refuse" then
    return '"not_open"'
  end
  local origin = line.id == ORDINARY and rules.tickets_per_address and given(join.origin)
  if origin and addresses.is_crowded(origin) then
    line, origin = line_for(LAST), nil
  end
  if may_walk_in(join, line, is_firm) then
    addresses.count(origin)
    return walk_in(join, line.id)
  end
  if join.entry == "once" or (is_full(line) and not (is_firm and line.id == ORDINARY and free_a_place())) then
    return '"full"'
  end
  local number = stamp()
  local score, ahead = new_score(join, line, number), count_ahead(line)
  count("joined")
  line.arrived = (line.arrived or 0) + 1
  addresses.count(origin)
  add_later(line, join.id, score, is_firm)
  -- A place in a draw is secret, so it is not looked up.
  return format(WAITING_JSON, number, score, line.id, ahead, ahead + line.length)
end

-- Where there are logins, an invitation belongs to the first user who joins with it.
---@param invitation string
---@param id string
local function invitation_refusal(invitation, id)
  if redis.call("ZSCORE", REVOKED, invitation) then
    return '"revoked"'
  end
  if invitation ~= id then
    redis.call("HSETNX", INVITED, invitation, id)
    return redis.call("HGET", INVITED, invitation) ~= id and '"used"'
  end
end

---@param join table
local function answer(join)
  local id = join.id
  if has_bought(id) then
    return '"done"'
  end
  local refusal = given(join.invitation) and invitation_refusal(join.invitation, id)
  if refusal then
    return refusal
  end
  local was_known = is_known[id]
  is_known[id] = true
  local settled = was_known and live_turn_json(id) or sale_is_over
  if settled then
    return settled
  end
  if join.line == STAFF then
    if free_items() == 0 then
      return '"full"'
    end
    take_out(id)
    return walk_in(join, STAFF)
  end
  return was_known and rejoin(join) or arrive(join)
end

local answers = {}
for i, join in ipairs(input) do
  answers[i] = answer(join)
end
write_lines()
for _, line in ipairs(lines) do
  if line.arrived then
    records.count("arrived", line.id, line.arrived)
  end
end
return reply("[" .. table.concat(answers, ",") .. "]")
