-- Gives each newcomer a place, or a turn if the room is quiet. Refused when Redis is out of memory.
-- Input  [Join]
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

---@param id string
---@param score string|number
local function enqueue(id, score)
  redis.call("ZADD", WAITING, score, id)
  redis.call("HSET", LEASES, id, first_lease)
  waiting = waiting + 1
end

return reply_to_each(function(join)
  local id = join.id
  if has_bought(id) then
    return '"done"'
  end
  local turn = read_turn(id)
  if turn then
    return turn_json(id, turn)
  end
  if refusal then
    return refusal
  end

  -- A repeat, or the same user on another device.
  if redis.call("HEXISTS", LEASES, id) == 1 then
    return waiting_json(id, stamp())
  elseif redis.call("HEXISTS", PLACES, id) == 1 then
    enqueue(id, (kept_place(id)))
    return waiting_json(id, stamp())
  end

  if waiting == 0 then
    refill(false)
  end
  if is_quiet(waiting) then
    if rate then
      spend_on_newcomer()
    end
    count("joined")
    return turn_json(id, begin_turn(id, join.entry == "ask" and "held" or "entered"))
  end
  if join.entry == "once" or waiting >= line_limit then
    return '"full"'
  end

  local number = format("%d", stamp())
  count("joined")
  if drawing and given(join.draw) then
    enqueue(id, join.draw)
    return waiting_json(id, number)
  end
  enqueue(id, number)
  return format('{"waiting":[%s,%s,%d]}', number, number, waiting)
end)
