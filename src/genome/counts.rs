/// How many people have none, one and two copies of an allele. Missing calls are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts(pub [u32; 3]);

impl Counts {
    /// Counts dosages; a value above 2 is a missing call.
    pub fn of(dosages: impl IntoIterator<Item = u8>) -> Self {
        let mut all = [0; 4];
        dosages.into_iter().for_each(|dosage| all[usize::from(dosage.min(3))] += 1);
        Self([all[0], all[1], all[2]])
    }

    pub fn people(self) -> u32 {
        self.0.iter().sum()
    }

    pub fn copies(self) -> u32 {
        self.0[1] + 2 * self.0[2]
    }

    pub fn frequency(self) -> f64 {
        f64::from(self.copies()) / (2.0 * f64::from(self.people()))
    }

    pub fn minor_frequency(self) -> f64 {
        self.frequency().min(self.swapped().frequency())
    }

    /// People who carry whichever allele has fewer carriers.
    pub fn minor_carriers(self) -> u32 {
        self.0[1] + self.0[0].min(self.0[2])
    }

    /// The counts of the other allele.
    pub fn swapped(self) -> Self {
        Self([self.0[2], self.0[1], self.0[0]])
    }
}

impl std::ops::Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self([0, 1, 2].map(|dosage| self.0[dosage] + other.0[dosage]))
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, counts| sum + counts)
    }
}
