-- Gives each newcomer a place, or a turn if the room is quiet. Refused when Redis is out of memory.
-- Input  [Join], at least one
-- Reply  [Standing]

local drawing = before_opening and rules.early == "lottery"
local first_lease = lease(rules.first_lease)

local refusal
if closed then
  refusal = '"closed"'
elseif unsold() == 0 then
  refusal = '"sold_out"'
elseif before_opening and rules.early == "refuse" then
  refusal = '"not_open"'
end

local line_limit = rules.max_waiting
if rules.stock and rules.waiting_per_item and not before_opening then
  line_limit = min(line_limit, unsold() * rules.waiting_per_item)
end

-- Most are strangers who go to the back, so they are looked up together and written together.
local ids, is_known, waiting = {}, {}, 0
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
  line.length, line.new_members, line.new_leases = redis.call("ZCARD", line.waiting), {}, {}
  waiting = waiting + line.length
end

-- Returns the position at the back of the line.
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
  line.length, waiting = line.length + 1, waiting + 1
  local position = 0
  for _, other in ipairs(lines) do
    position = position + other.length
    if other == line then
      return position
    end
  end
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

-- A repeat, or the same user on another device.
---@param join table
local function rejoin(join)
  write_lines()
  local line, score = find(join.id)
  if not line then
    line, score = line_for(join.line), kept_place(join.id)
    if not score then
      return nil
    end
    add_later(line, join.id, score, true)
    write_lines()
  end
  return waiting_json(line, join.id, stamp(), score)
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
      dequeue(line, front[i])
      line.length, waiting = line.length - 1, waiting - 1
      count("dropped")
      return true
    end
  end
  is_front_firm = true
  return false
end

---@param join table
---@param is_firm boolean
local function walk_in(join, is_firm)
  if rate then
    budget.spend_on_newcomer()
  end
  count("joined")
  if not is_firm then
    redis.call("ZADD", PROVISIONAL, clock + PROVISIONAL_FOR, join.id)
  end
  return turn_json(join.id, begin_turn(join.id, join.entry == "ask" and "held" or "entered"))
end

---@param join table
local function arrive(join)
  local is_firm = not provisional.applies_to(join.entry)
  if waiting == 0 then
    budget.refill(false)
    if is_firm and not recovery.is_rebuilding() then
      provisional.make_room()
    end
  end
  if is_quiet(waiting) then
    return walk_in(join, is_firm)
  end
  if join.entry == "once" or (waiting >= line_limit and not (is_firm and free_a_place())) then
    return '"full"'
  end
  local number = stamp()
  local score = drawing and given(join.draw) or number
  count("joined")
  -- A place in a draw is secret, so it is not looked up.
  return format(WAITING_JSON, number, score, add_later(line_for(join.line), join.id, score, is_firm))
end

---@param join table
local function answer(join)
  if has_bought(join.id) then
    return '"done"'
  end
  local is_stranger = not is_known[join.id]
  is_known[join.id] = true
  if is_stranger then
    return refusal or arrive(join)
  end
  local turn = live_turn_json(join.id)
  if turn then
    return turn
  end
  if refusal then
    return refusal
  end
  return rejoin(join) or arrive(join)
end

local answers = {}
for i, join in ipairs(input) do
  answers[i] = answer(join)
end
write_lines()
return reply("[" .. table.concat(answers, ",") .. "]")
