-- A turn's record, and when it ends. `admission.lua` begins and ends turns.

local constants = require("constants")
local json = require("json")
local keys = require("keys")
local room = require("room")
local rules = require("rules")

---@class Turn
---@field stage "held"|"entered"|"taken" not yet at the shop; there, but its pass has not come back; and after that
---@field number number
---@field score number? nil if the visitor never stood in line
---@field line number? nil for the ordinary one
---@field is_collected boolean? its visitor has been told of it
---@field lacks_item boolean? the store heard of it when every item was sold or reserved
---@field taken_at number?
---@field ticket number? the number of the token that took it
---@field tokens_up_to number? a token with a higher number is from after this turn
---@field networks table<string, number>? when its pass was last used on each

local turns = {}

local min, state = math.min, room.state

---@param id string
---@return Turn|false
function turns.read(id)
  local record = redis.call("HGET", keys.turns, id)
  return record and cjson.decode(record)
end

---@param id string
---@param turn Turn
function turns.write(id, turn)
  redis.call("HSET", keys.turns, id, json.encode(turn))
end

---@param turn Turn
function turns.line_of(turn)
  return turn.line or constants.ORDINARY
end

---@param turn Turn
function turns.is_unknown_to_visitor(turn)
  return turn.stage == "held" and turn.score ~= nil and not turn.is_collected
end

-- The ordinary line leaves a turn in the line that it has.
---@param id string
---@param turn Turn
---@param line_id number
function turns.note_line(id, turn, line_id)
  if line_id ~= constants.ORDINARY then
    turn.line = line_id
  end
  if line_id == constants.STAFF then
    redis.call("ZADD", keys.staff, 0, id)
  end
end

-- When a pass for the visitor's turn must end.
---@param id string
---@param turn Turn
function turns.pass_end(id, turn)
  local session_end = turn.taken_at and rules.max_session and turn.taken_at + rules.max_session or math.huge
  return min(redis.call("ZSCORE", keys.active, id) + state.stalled - rules.slack, session_end)
end

-- The deadline of a turn whose pass ends at `pass_until`, or with its session.
---@param taken_at number
---@param pass_until number
---@param max_session number?
function turns.deadline_for(taken_at, pass_until, max_session)
  return min(pass_until, taken_at + (max_session or math.huge)) + rules.slack - state.stalled
end

-- The `Standing` of a visitor who has a turn. It alters `turn`, which must not be written afterwards.
---@param id string
---@param turn Turn
function turns.standing_json(id, turn)
  turn["until"], turn.networks = turns.pass_end(id, turn), nil
  return '{"turn":' .. json.encode(turn) .. "}"
end

return turns
