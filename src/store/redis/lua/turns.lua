-- The moves that several steps share: into and out of the line, a turn's record, the end of a ticket.

---@param happened string
---@param id string
---@param at number
local function log(happened, id, at)
  redis.call("XADD", LOG, format("%d-0", stamp()), "e", format('"%s","%s",%d', happened, id, at))
end

---@param id string
---@param number number
local function is_spent(id, number)
  return number <= state.reset_at or number <= (tonumber(redis.call("ZSCORE", SPENT, id)) or 0)
end

local has_identity = rules.identity

---@param id string
local function has_bought(id)
  return has_identity and redis.call("HEXISTS", BUYERS, id) == 1
end

-- Milliseconds in six bytes, the most that Redis fits in its smallest allocation.
local LEASE = ">I6"

---@param span number
local function lease(span)
  return struct.pack(LEASE, floor((clock + span) / 1000))
end

---@param id string
local function dequeue(id)
  redis.call("ZREM", WAITING, id)
  redis.call("HDEL", LEASES, id)
end

-- A visitor with two tickets stands at the better of them.
---@param id string
---@param number number
---@param score number
local function put_back(id, number, score)
  witness(number)
  redis.call("ZADD", WAITING, "LT", score, id)
  redis.call("HSET", LEASES, id, lease(call.ticket_lease))
end

---@param id string
---@param number number
local function waiting_json(id, number)
  local score, rank = redis.call("ZSCORE", WAITING, id), redis.call("ZRANK", WAITING, id)
  return format('{"waiting":[%d,%d,%d]}', number, score, rank + 1)
end

-- Stages: "held" has not reached the shop; "entered" has, but its pass has not come back; "taken".
---@param id string
local function read_turn(id)
  local record = redis.call("HGET", TURNS, id)
  return record and cjson.decode(record)
end

---@param id string
---@param turn table
local function write_turn(id, turn)
  redis.call("HSET", TURNS, id, encode(turn))
end

---@param id string
---@param stage string
---@param score number?
local function begin_turn(id, stage, score)
  local turn = { stage = stage, number = stamp(), score = score }
  write_turn(id, turn)
  redis.call("ZADD", ACTIVE, clock + rules.hold_turn, id)
  count("offered")
  if stage == "entered" then
    count("entered")
  end
  return turn
end

---@param id string
---@param turn table
local function turn_json(id, turn)
  turn["until"] = redis.call("ZSCORE", ACTIVE, id) + state.stalled - call.slack
  return encode({ turn = turn })
end

-- Frees a turn's place. With `cool`, its item stays reserved a little longer.
---@param id string
---@param cool boolean
local function close_turn(id, cool)
  redis.call("ZREM", ACTIVE, id)
  redis.call("HDEL", TURNS, id)
  count("ended")
  if cool and rules.stock then
    redis.call("ZADD", COOLING_ITEMS, clock + COOLING, id)
  end
end

-- The score and missed offers of a visitor who was set aside, if they were kept.
---@param id string
local function kept_place(id)
  local score, misses = string.match(redis.call("HGET", PLACES, id) or "", "(%d+) (%d+)")
  return tonumber(score), tonumber(misses) or 0
end

-- Voids the visitor's tokens numbered up to `at`.
---@param id string
---@param at number
---@param happened string
local function spend(id, at, happened)
  witness(at)
  redis.call("ZADD", SPENT, at, id)
  if redis.call("ZREM", ASIDE, id) == 1 then
    redis.call("HDEL", PLACES, id)
  end
  log(happened, id, at)
end

---@param id string
---@param items number
---@param user string?
---@param claim_id string?
local function record_sale(id, items, user, claim_id)
  local entry = { "visitor", id, "items", items }
  if user then
    entry[#entry + 1], entry[#entry + 2] = "user", user
  end
  if claim_id then
    entry[#entry + 1], entry[#entry + 2] = "claim_id", claim_id
  end
  redis.call("XADD", SALES, "*", unpack(entry))
  redis.call("HSETNX", BUYERS, id, claim_id or "")
  count("sold", items)
end

---@param answer fun(item: table): string
local function reply_to_each(answer)
  local answers = {}
  for i, item in ipairs(input) do
    answers[i] = answer(item)
  end
  return reply("[" .. table.concat(answers, ",") .. "]")
end
