const TIME_WITH_OFFSET = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d)?)(\.\d+)? ?(?:Z|([+-]\d\d):?(\d\d)?)$/i;

/** Rewrites a time that has an offset as what clocks in UTC showed, keeping all its digits. Other text stays. */
export function inUtc(text: string): string {
  const [, date, time, fraction = '', hours = '+00', minutes = '00'] = TIME_WITH_OFFSET.exec(text) ?? [];
  if (!date || !time) return text;
  const instant = new Date(`${date}T${time}${hours}:${minutes}`);
  // Date takes February 30 for a day in March; the database will refuse it.
  if (Number.isNaN(instant.getTime()) || !new Date(date).toISOString().startsWith(date)) return text;
  return instant.toISOString().slice(0, 19).replace('T', ' ') + fraction;
}
