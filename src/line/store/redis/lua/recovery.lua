-- The room's way from a fault back to normal. `model/recovery.rs` draws the states, and gives the reasons.

local constants = require("constants")
local room = require("room")

local recovery = {}

local NEVER_HALTED, HALTED, RESUMED = 0, 1, 2
local max, state, now = math.max, room.state, room.now

function recovery.is_rebuilding()
  return now < state.rebuild_until
end

function recovery.is_settling()
  return now < state.settle_until
end

function recovery.may_admit()
  return state.halt ~= HALTED and not recovery.is_settling()
end

-- The highest score that may be offered a turn.
function recovery.highest_score()
  return recovery.is_rebuilding() and state.repaired_at or math.huge
end

function recovery.node_returned()
  if now < state.resumed_at + constants.RETURN_WITHIN then
    state.settle_until = max(state.settle_until, now + constants.SETTLE)
    state.repaired_at = max(state.repaired_at, now)
  end
end

function recovery.node_is_reporting()
  if now < state.resumed_at + constants.SETTLE_AT_MOST and now < state.settle_until then
    state.settle_until = max(state.settle_until, now + constants.SETTLE)
  end
end

---@param rebuild_for number
function recovery.loss_found(rebuild_for)
  state.resumed_at, state.repaired_at = now, max(now, state.last)
  state.settle_until = max(state.settle_until, now + constants.SETTLE_AFTER_LOSS)
  state.rebuild_until = max(state.rebuild_until, now + rebuild_for)
end

---@param round number
function recovery.old_token_seen(round)
  if state.rebuild_until == 0 then
    state.settle_until = max(state.settle_until, now + constants.SETTLE_AFTER_LOSS)
  end
  state.repaired_at = max(state.repaired_at, state.born)
  state.rebuild_until = max(state.rebuild_until, now + constants.REBUILD_QUIET, state.born + round)
end

---@param certainly boolean
function recovery.doubt_sales(certainly)
  if certainly or state.halt == NEVER_HALTED then
    state.halt = HALTED
  end
end

function recovery.operator_resumed()
  if state.halt == HALTED then
    state.halt = RESUMED
  end
end

function recovery.room_reset()
  state.rebuild_until, state.halt = 0, NEVER_HALTED
end

function recovery.figures()
  return {
    resumed_at = room.optional("resumed_at"),
    settle_until = room.optional("settle_until"),
    rebuild_until = room.optional("rebuild_until"),
    repaired_at = room.optional("repaired_at"),
    halt = ({ [NEVER_HALTED] = "never", [HALTED] = "halted", [RESUMED] = "resumed" })[state.halt],
  }
end

return recovery
