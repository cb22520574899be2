//! Flat Parquet tables, column by column.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{LogicalType, Repetition, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::RowGroupReader;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    /// Text with few distinct values, which is stored once each.
    Category,
    Integer,
    Float,
    Double,
    Flag,
}

/// Numbers are left uncompressed: their digits are as good as random, and compressing them would take
/// longer than computing them.
pub fn writer<'a, W: Write + Send>(
    sink: W,
    columns: impl IntoIterator<Item = (&'a str, Kind)>,
    metadata: &[(&str, &str)],
) -> Result<SerializedFileWriter<W>> {
    let metadata = metadata.iter().map(|&(key, value)| KeyValue::new(key.to_owned(), value.to_owned()));
    let mut properties = WriterProperties::builder()
        .set_key_value_metadata(Some(metadata.collect()))
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None);
    let mut fields = Vec::new();
    for (name, kind) in columns {
        let (physical, logical) = match kind {
            Kind::Text | Kind::Category => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            Kind::Integer => (Physical::INT64, None),
            Kind::Float => (Physical::FLOAT, None),
            Kind::Double => (Physical::DOUBLE, None),
            Kind::Flag => (Physical::BOOLEAN, None),
        };
        if kind == Kind::Category {
            properties = properties.set_column_dictionary_enabled(name.into(), true);
        } else if kind == Kind::Integer {
            properties = properties.set_column_statistics_enabled(name.into(), EnabledStatistics::Chunk);
        }
        let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        fields.push(Arc::new(field.with_repetition(Repetition::REQUIRED).build()?));
    }
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    SerializedFileWriter::new(sink, Arc::new(schema), Arc::new(properties.build()))
}

/// Takes a row group's columns in the order of the schema.
pub struct RowGroup<'a, W: Write + Send>(SerializedRowGroupWriter<'a, W>);

impl<'a, W: Write + Send> RowGroup<'a, W> {
    pub fn begin(writer: &'a mut SerializedFileWriter<W>) -> Result<Self> {
        writer.next_row_group().map(Self)
    }

    /// `write` appends an item's text.
    pub fn texts<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        write: impl Fn(T, &mut String),
    ) -> Result<()> {
        let (mut text, mut ends) = (String::new(), vec![0]);
        for item in items {
            write(item, &mut text);
            ends.push(text.len());
        }
        let text = Bytes::from(text);
        let values: Vec<ByteArray> =
            ends.windows(2).map(|ends| text.slice(ends[0]..ends[1]).into()).collect();
        self.column::<ByteArrayType>(&values)
    }

    pub fn integers(&mut self, values: &[i64]) -> Result<()> {
        self.column::<Int64Type>(values)
    }

    pub fn floats(&mut self, values: &[f32]) -> Result<()> {
        self.column::<FloatType>(values)
    }

    pub fn doubles(&mut self, values: &[f64]) -> Result<()> {
        self.column::<DoubleType>(values)
    }

    pub fn flags(&mut self, values: &[bool]) -> Result<()> {
        self.column::<BoolType>(values)
    }

    fn column<T: DataType>(&mut self, values: &[T::T]) -> Result<()> {
        let mut column = self.0.next_column()?.ok_or_else(|| fault("more columns than the schema has"))?;
        column.typed::<T>().write_batch(values, None, None)?;
        column.close()
    }

    pub fn finish(self) -> Result<()> {
        self.0.close().map(drop)
    }
}

fn fault(cause: &str) -> ParquetError {
    ParquetError::General(cause.to_owned())
}

/// All of a column's values, with `absent` for nulls.
fn read_all<T: DataType, V: Clone>(
    mut reader: ColumnReaderImpl<T>,
    rows: i64,
    absent: V,
    convert: impl Fn(T::T) -> V,
) -> Result<Vec<V>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (found, _, _) = reader.read_records(usize::try_from(rows)?, Some(&mut levels), None, &mut values)?;
    if found as i64 != rows {
        return Err(fault("a column is shorter than its table"));
    }
    let mut values = values.into_iter().map(convert);
    let is_present = |row| levels.get(row).is_none_or(|&level| level > 0);
    Ok((0..found)
        .map(|row| is_present(row).then(|| values.next()).flatten().unwrap_or_else(|| absent.clone()))
        .collect())
}

pub fn read_texts(group: &dyn RowGroupReader, column: usize) -> Result<Vec<String>> {
    let ColumnReader::ByteArrayColumnReader(reader) = group.get_column_reader(column)? else {
        return Err(fault("a column of IDs or names does not hold text"));
    };
    read_all(reader, group.metadata().num_rows(), String::new(), |text| {
        String::from_utf8_lossy(text.data()).into_owned()
    })
}

pub fn read_floats(group: &dyn RowGroupReader, column: usize) -> Result<Vec<f32>> {
    let rows = group.metadata().num_rows();
    match group.get_column_reader(column)? {
        ColumnReader::FloatColumnReader(reader) => read_all(reader, rows, f32::NAN, |value| value),
        ColumnReader::DoubleColumnReader(reader) => read_all(reader, rows, f32::NAN, |value| value as f32),
        _ => Err(fault("a column of numbers holds something else")),
    }
}
