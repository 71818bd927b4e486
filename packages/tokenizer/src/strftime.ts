/** The directives that templates write dates with, in local time and, as in Python, in English whatever the locale. */
export function strftime(date: Date, format: string): string {
  const numbers: Readonly<Record<string, number>> = {
    Y: date.getFullYear(),
    y: date.getFullYear() % 100,
    m: date.getMonth() + 1,
    d: date.getDate(),
    H: date.getHours(),
    I: date.getHours() % 12 || 12,
    M: date.getMinutes(),
    S: date.getSeconds(),
  };
  const names: Readonly<Record<string, Intl.DateTimeFormatOptions>> = {
    a: { weekday: "short" },
    A: { weekday: "long" },
    b: { month: "short" },
    B: { month: "long" },
  };
  return format.replace(/%(-?)(.)/g, (directive, unpadded: string, letter: string) => {
    if (letter in numbers) return String(numbers[letter]).padStart(unpadded ? 1 : 2, "0");
    if (letter in names) return date.toLocaleDateString("en-US", names[letter]);
    if (letter === "p") return date.getHours() < 12 ? "AM" : "PM";
    return letter === "%" ? "%" : directive;
  });
}
