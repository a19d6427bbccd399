-- Says where each visitor stands, putting back those who were set aside.
-- Input  [Place]
-- Reply  [Standing]

return reply_to_each(standing)
