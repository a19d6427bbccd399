-- Gives each newcomer a place, or a turn if the room is quiet. Refused when Redis is out of memory.
-- Input  [Join], at least one
-- Reply  [Standing]

local waiting = redis.call("ZCARD", WAITING)
local first_lease = lease(call.first_lease)
local drawing = before_opening and rules.early == "lottery"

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
local ids = {}
for i, join in ipairs(input) do
  ids[i] = join.id
end
local in_turn, in_line = redis.call("HMGET", TURNS, unpack(ids)), redis.call("HMGET", LEASES, unpack(ids))
local set_aside = redis.call("HMGET", PLACES, unpack(ids))
local seen, members, leases = {}, {}, {}

---@param id string
---@param score string|number
local function enqueue(id, score)
  local last = #members
  members[last + 1], members[last + 2], leases[last + 1], leases[last + 2] = score, id, id, first_lease
  waiting = waiting + 1
end

local function write_line()
  if #members > 0 then
    redis.call("ZADD", WAITING, unpack(members))
    redis.call("HSET", LEASES, unpack(leases))
    members, leases = {}, {}
  end
end

-- A repeat, or the same user on another device.
---@param id string
local function rejoin(id)
  write_line()
  local turn = read_turn(id)
  if turn then
    return turn_json(id, turn)
  elseif refusal then
    return refusal
  end
  if redis.call("HEXISTS", LEASES, id) == 0 then
    local score = kept_place(id)
    if not score then
      return nil
    end
    enqueue(id, score)
    write_line()
  end
  return waiting_json(id, stamp())
end

---@param join table
local function arrive(join)
  if waiting == 0 then
    refill(false)
  end
  if is_quiet(waiting) then
    if rate then
      spend_on_newcomer()
    end
    count("joined")
    return turn_json(join.id, begin_turn(join.id, join.entry == "ask" and "held" or "entered"))
  end
  if join.entry == "once" or waiting >= line_limit then
    return '"full"'
  end
  local number = format("%d", stamp())
  local score = drawing and given(join.draw) and format("%d", join.draw) or number
  count("joined")
  enqueue(join.id, score)
  return format('{"waiting":[%s,%s,%d]}', number, score, waiting)
end

local answers = {}
for i, id in ipairs(ids) do
  local is_known = seen[id] or in_turn[i] or in_line[i] or set_aside[i]
  answers[i] = has_bought(id) and '"done"' or is_known and rejoin(id) or refusal or arrive(input[i])
  seen[id] = true
end
write_line()
return reply("[" .. table.concat(answers, ",") .. "]")
