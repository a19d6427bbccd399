-- Replaces the operator's overrides.
-- Input  Adjustment
-- Reply  the number of the change

if input.resumes then
  recovery.operator_resumed()
end
state.overrides, state.adjusted_at = encode(input.overrides), stamp()
return reply(encode(state.adjusted_at))
