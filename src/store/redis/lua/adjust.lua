-- Changes the operator's overrides. Resuming also lifts a halt.
-- Input  Change
-- Reply  Overrides

for _, name in ipairs(input.unset) do
  overrides[name] = nil
end
for name, value in pairs(without_nulls(input.set)) do
  overrides[name] = value
end
if input.set.paused == false and state.halt == HALTED then
  state.halt = RESUMED
end
state.overrides, state.adjusted_at = encode(overrides), stamp()
return reply(state.overrides)
