//! The operator's colour, and a shade of it that can be seen on the page.

use std::fmt;

/// What WCAG asks of graphics.
const LEAST_CONTRAST: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Color([u8; 3]);

impl Color {
    pub const DEFAULT: Self = Self([0xb4, 0x23, 0x3c]);
    /// `--card` in `page.css`.
    pub const LIGHT_CARD: Self = Self([0xff; 3]);
    pub const DARK_CARD: Self = Self([0x1f, 0x1c, 0x1e]);

    /// From three or six hex digits.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.trim_start_matches('#').chars().map(|digit| Some(digit.to_digit(16)? as u8));
        match digits.collect::<Option<Vec<_>>>()?[..] {
            [red, green, blue] => Some(Self([red, green, blue].map(|digit| digit * 17))),
            [r1, r2, g1, g2, b1, b2] => Some(Self([r1 * 16 + r2, g1 * 16 + g2, b1 * 16 + b2])),
            _ => None,
        }
    }

    /// This colour, darkened or lightened no more than it has to be.
    pub fn legible_on(self, background: Self) -> Self {
        let opposite = if background.luminance() > 0.5 { Self([0; 3]) } else { Self([0xff; 3]) };
        let mut shades = (0..20).map(|step| self.mixed(opposite, f64::from(step) / 20.0));
        shades.find(|shade| shade.contrast(background) >= LEAST_CONTRAST).unwrap_or(opposite)
    }

    fn mixed(self, other: Self, share: f64) -> Self {
        let mix = |index| f64::from(self.0[index]) * (1.0 - share) + f64::from(other.0[index]) * share;
        Self(std::array::from_fn(|index: usize| mix(index).round() as u8))
    }

    fn luminance(self) -> f64 {
        let [red, green, blue] = self.0.map(|channel| match f64::from(channel) / 255.0 {
            value if value <= 0.04045 => value / 12.92,
            value => ((value + 0.055) / 1.055).powf(2.4),
        });
        0.2126 * red + 0.7152 * green + 0.0722 * blue
    }

    fn contrast(self, other: Self) -> f64 {
        let ratio = (self.luminance() + 0.05) / (other.luminance() + 0.05);
        ratio.max(1.0 / ratio)
    }
}

impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(f, "#{red:02x}{green:02x}{blue:02x}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_colour_gets_a_legible_shade_and_a_legible_one_is_left_alone() {
        for digits in 0..0x1000 {
            let color = Color::parse(&format!("#{digits:03x}")).unwrap();
            for card in [Color::LIGHT_CARD, Color::DARK_CARD] {
                assert!(color.legible_on(card).contrast(card) >= 3.0, "{color} on {card}");
            }
        }
        assert_eq!(Color::parse("0B6E6E").unwrap().legible_on(Color::LIGHT_CARD).to_string(), "#0b6e6e");
        assert_eq!(Color::parse("#000").unwrap().contrast(Color::LIGHT_CARD).round(), 21.0);
    }
}
